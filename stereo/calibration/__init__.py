"""Readers of other people's calibration files; `read.read_calibration` picks one by the content."""

SUFFIXES = (".conf", ".ini", ".json", ".txt", ".xml", ".yaml", ".yml")
