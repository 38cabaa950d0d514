"""Readers of other people's calibration files; `read.read_calibration` picks the format by the content."""

SUFFIXES = (".conf", ".ini", ".json", ".txt", ".xml", ".yaml", ".yml")
