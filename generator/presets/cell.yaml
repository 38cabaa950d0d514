# A robot's cell: crowded tables and other supports, among arms, people and furniture, from any angle.
engine: workbench
camera:
  name: zed2  # gives the image size
  field_of_view: [40, 95]
  baselines: [0.03, 0.05, 0.055, 0.063, 0.075, 0.095]
view:
  distance: [0.2, 1.8]
  elevation: [0, 90]
  roll: [-180, 180]
  upright: 0.6
  nearest: 0.12
room:
  kind: table
  walls: [0, 2.0]
  furniture: [0, 4]
  distractors: [0, 5]
  distractor_kinds: {arm: 2, gripper: 1, fingers: 0.3, hand: 1.5, person: 0.7, chair: 1, sofa: 0.7, rail: 1.2}
cell:
  area: [0.2, 0.9]
  supports: {table: 7, floor: 0.8, stool: 1, steps: 0.8, cushion: 0.7}
  empty: 0.02
  copies: 0.12
objects:
  count: [2, 24]
  size: [0.035, 0.34]
  kinds: {
    cuboid: 4, cylinder: 1.2, sphere: 0.6, can: 3.5, bottle: 2.5, flask: 2.5, jar: 1.2, cup: 1, mug: 1.6,
    bowl: 1.6, book: 2, carton: 0.3, tray: 0.2, pen: 0.8, screwdriver: 0.5, hammer: 0.4, key: 0.2,
    bracket: 0.3, drill: 0.9, scissors: 0.6, bent: 1, ring: 0.6, fruit: 0.7, toy: 0.5, bolt: 0.1, tee: 0.2,
    figure: 1, gadget: 1.2, jug: 0.7, tin: 1.3, laptop: 0.1, clamp: 0.4,
    pack: 9, card: 1.2, blister: 2, pouch: 2.2, spray: 1.4, tube: 0.8, pot: 1.5, vase: 1.2, goblet: 0.2,
    basin: 0.5, multipack: 0.3, wedge: 1.3, clip: 1, vice: 0.5, wrench: 0.5, utensil: 0.6, brush: 0.8,
    whisk: 0.15, torch: 0.6, pan: 0.2, headset: 0.3, part: 1, plush: 1.3, creature: 1.2, cloth: 0.7,
    coil: 0.4, shoe: 0.4, lump: 1, tangle: 0.8,
  }
  arrangement: {apart: 4, touching: 3, stacked: 2, leaning: 0.7, heaped: 2, propped: 1, packed: 0.8, inside: 0.6}
looks:
  objects: {plain: 1.2, faint: 1.5, noise: 1.5, wood: 0.7, striped: 1.2, printed: 3.5, leaves: 1.5}
  room: {plain: 1.2, faint: 2.5, noise: 2.5, wood: 2.5, striped: 0.5, printed: 0.5, leaves: 0.7}
  glossy: 0.35
  lights: [1, 3]
  brightness: [0.8, 1.1]
sensor:
  auto_exposure: true
