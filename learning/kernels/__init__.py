"""Convolutions compiled for the processor, with which both networks infer."""
