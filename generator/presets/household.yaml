# Everyday objects that touch, stack and lean, among furniture, seen by many different rigs.
engine: workbench
camera:
  name: zed2  # gives the image size
  field_of_view: [30, 110]
  baselines: [0.03, 0.05, 0.063, 0.075, 0.095, 0.12, 0.16]
view:
  distance: [0.3, 2.5]
  width: [0.35, 2.0]
  elevation: [10, 80]
  roll: [-10, 10]
  nearest: 0.18
room:
  kind: table
  table: [0.6, 2.0]
  walls: [0, 2.5]
  furniture: [1, 7]
objects:
  count: [4, 20]
  size: [0.01, 0.4]
  kinds: {
    cuboid: 9, cylinder: 2, sphere: 1, can: 2.5, bottle: 2.5, flask: 1.5, jar: 1.5, cup: 1.5, mug: 2.5,
    bowl: 2, book: 3, carton: 1, tray: 0.6, pen: 2, screwdriver: 0.7, hammer: 0.7, key: 0.6, bracket: 0.7,
    drill: 1, scissors: 0.7, bent: 1.5, ring: 0.7, fruit: 0.8, toy: 1.2, bolt: 0.3, tee: 0.3,
  }
  arrangement: {apart: 3, touching: 2, stacked: 3, leaning: 3}
looks:
  objects: {plain: 1.2, faint: 1.5, noise: 1.5, wood: 0.7, striped: 1.2, printed: 3.5, leaves: 1.5}
  room: {plain: 0.7, faint: 2, noise: 2.5, wood: 3, striped: 0.8, printed: 1, leaves: 1.2}
  glossy: 0.35
  lights: [1, 3]
  brightness: [0.8, 1.1]
