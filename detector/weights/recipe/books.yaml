# A small compartment from close by, with a few large objects, many of them thin and leaning on its walls.
extends: shelf
camera:
  field_of_view: [48, 75]
view:
  distance: [0.3, 0.7]
  azimuth: [-25, 25]
  elevation: [-4, 28]
shelf:
  width: [0.22, 0.36]
  height: [0.2, 0.32]
  depth: [0.28, 0.45]
  columns: [2, 3]
objects:
  count: [3, 10]
  size: [0.11, 0.3]
  kinds: {book: 6, card: 4, blister: 2, pack: 5, pouch: 2, cuboid: 5, tin: 1, bottle: 1, can: 1, plush: 0.5, mug: 0.5}
  arrangement: {apart: 5, touching: 1, stacked: 0.3, leaning: 6}
