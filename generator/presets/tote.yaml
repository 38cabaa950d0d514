# Totes, crates, tubs, cartons and bags, from empty to a mixed heap, seen from above.
extends: cell
view:
  distance: [0.25, 1.5]
  elevation: [42, 90]
  upright: 0.4
room:
  furniture: [0, 2]
  distractors: [0, 3]
  distractor_kinds: {arm: 1.5, gripper: 1.5, fingers: 0.5, hand: 0.8, person: 0.3, chair: 0.3, rail: 2.5}
cell: null
tote:
  kinds: {tote: 6, crate: 1, tub: 0.6, carton: 2, bag: 1.6}
  length: [0.26, 0.65]
  width: [0.2, 0.45]
  height: [0.06, 0.33]
  slope: [0, 14]
  neighbours: [0, 2]
  supports: {table: 4, floor: 2, stool: 0.7, rails: 2.5}
  empty: 0.125
  copies: 0.15
objects:
  count: [1, 32]
  size: [0.035, 0.28]
  arrangement: {apart: 0.7, touching: 0.4, stacked: 0.6, leaning: 1, heaped: 8, propped: 0.3, packed: 0.7}
