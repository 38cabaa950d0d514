"""Other people's formats: `opening.open_frames` reads them and `convert.convert` writes them."""
