# Totes, crates, tubs, cartons and bags, from empty to a mixed heap, seen from above.
extends: cell
view:
  distance: [0.25, 1.5]
  elevation: [50, 90]
  upright: 0.4
room:
  furniture: [0, 2]
  distractors: [0, 3]
  distractor_kinds: {arm: 1.5, gripper: 1.5, fingers: 0.5, hand: 0.8, person: 0.3, chair: 0.3, rail: 2.5}
cell: null
tote:
  kinds: {tote: 6, crate: 1, tub: 0.6, carton: 2, bag: 1.6}
  length: [0.3, 0.65]
  width: [0.22, 0.45]
  height: [0.06, 0.33]
  slope: [0, 14]
  neighbours: [0, 2]
  supports: {table: 4, floor: 2, stool: 0.7, rails: 2.5}
  empty: 0.125
  copies: 0.15
objects:
  count: [2, 32]
  size: [0.035, 0.26]
  kinds: {
    cuboid: 2, cylinder: 0.6, sphere: 0.5, can: 2.5, bottle: 1.8, flask: 2, jar: 0.7, cup: 0.5, mug: 0.6,
    bowl: 0.3, book: 1.2, pen: 1, screwdriver: 0.7, hammer: 0.6, key: 0.2, bracket: 0.4, drill: 0.4,
    scissors: 0.8, bent: 1.2, ring: 0.8, fruit: 0.6, toy: 0.6, bolt: 0.2, tee: 0.3, figure: 0.8, gadget: 0.8,
    jug: 0.1, tin: 0.9, clamp: 0.6,
    pack: 8, card: 4, blister: 6, pouch: 4, spray: 1.2, tube: 1.2, pot: 0.7, vase: 1.2, goblet: 0.15,
    basin: 0.15, multipack: 0.15, wedge: 1, clip: 2, vice: 0.7, wrench: 0.8, utensil: 0.9, brush: 1.2,
    whisk: 0.2, torch: 1, headset: 0.3, part: 1.2, plush: 1.5, creature: 2, cloth: 1, coil: 0.6, shoe: 0.3,
    lump: 1.2, tangle: 1,
  }
  arrangement: {apart: 0.7, touching: 0.4, stacked: 0.6, leaning: 1, heaped: 8, propped: 0.3, packed: 0.7}
