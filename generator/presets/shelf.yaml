# A shelf's compartment and its neighbours from the front, with objects that stand, lean and are packed in rows.
extends: cell
view:
  distance: [0.25, 1.4]
  azimuth: [-35, 35]
  elevation: [-6, 35]
  upright: 0.7
room:
  furniture: [0, 1]
  distractors: [0, 2]
  distractor_kinds: {arm: 1, fingers: 0.8, person: 1, rail: 1}
cell: null
shelf:
  width: [0.22, 0.75]
  height: [0.18, 0.45]
  depth: [0.2, 0.48]
  lip: [0, 0.04]
  columns: [1, 3]
  rows: [1, 3]
  empty: 0.08
  copies: 0.15
objects:
  count: [1, 20]
  size: [0.06, 0.32]
  kinds: {
    cuboid: 3, cylinder: 1, sphere: 0.4, can: 2.5, bottle: 2.5, flask: 2, jar: 1.2, cup: 0.8, mug: 1, bowl: 0.6,
    book: 6, pen: 0.3, screwdriver: 0.2, drill: 0.3, scissors: 0.2, ring: 0.5, fruit: 0.3, figure: 0.6,
    gadget: 0.7, jug: 0.4, tin: 1, pack: 10, card: 2, blister: 2, pouch: 2.5, spray: 1.2, tube: 0.5, pot: 1.2,
    vase: 0.8, basin: 0.3, multipack: 0.6, wedge: 1.2, clip: 0.2, brush: 0.5, torch: 0.4, part: 0.4, plush: 1,
    creature: 0.4, cloth: 0.6, coil: 0.3, shoe: 0.3, lump: 0.4, tangle: 0.3,
  }
  arrangement: {apart: 3, touching: 2, stacked: 1.2, leaning: 4, heaped: 0.4, propped: 0.4, packed: 2}
