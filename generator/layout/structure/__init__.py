"""What gets no label: the room and its furniture."""
