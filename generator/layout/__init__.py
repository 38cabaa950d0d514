"""The steps of sampling a scene: the view, the room, the objects, their poses and their materials."""
