"""The detector of Kriegler et al. (PrimitivePose, 2022): the baseline that the default model is held to."""
