# Close, crowded views of many kinds of object. The shipped detector learns mostly from these.
extends: household
camera:
  field_of_view: [32, 95]
  baselines: [0.05, 0.063, 0.075, 0.12]
view:
  distance: [0.3, 1.8]
  width: [0.4, 1.5]
  elevation: [8, 75]
  roll: [-20, 20]
room:
  table: [0.5, 1.8]
  furniture: [0, 6]
objects:
  count: [4, 20]
  size: [0.035, 0.36]
  kinds: {
    cuboid: 9, cylinder: 1.5, sphere: 0.6, can: 3, bottle: 2.5, flask: 2.5, jar: 1.5, cup: 1, mug: 2.5,
    bowl: 2, book: 1.2, carton: 0.5, tray: 0.4, pen: 1, screwdriver: 0.4, hammer: 0.4, key: 0.2,
    bracket: 0.4, drill: 1.5, scissors: 0.6, bent: 1.2, ring: 0.4, fruit: 0.6, toy: 1, bolt: 0.1, tee: 0.2,
    figure: 2, gadget: 2, jug: 1.5, tin: 2, laptop: 0.7, clamp: 0.8,
  }
  arrangement: {apart: 3, touching: 3, stacked: 2, leaning: 1, heaped: 2.2, propped: 2}
