// Which frames the state asks for, and in what order.

const VIEWS = ["left", "right"];
const DEFAULT_ORDER = DATA.paired ? "worst" : "name";
const OBJECT_ORDERS = ["iou", "object"];
const plain = (text) => text.normalize().toLowerCase();

// The ranges in the state, such as iou=0..0.25. They are values, so they mean the same when the set has grown.
function ranges(now) {
  return Object.entries(DATA.ranges).flatMap(([key, about]) => {
    const [low, high] = (now[key] ?? "").split("..").map(parseFloat);
    const holds = (value) => value >= low && (about.integer ? value <= high : value < high);
    return low <= high ? [{ ...about, key, low, high, holds }] : [];
  });
}

// A mask of the rows that pass all the tests, each of which is a column's key and a test of a value.
async function passing(tests) {
  let mask = null;
  for (const { key, holds } of tests) {
    const { values, codes } = await column(DATA.columns[key]);
    const passes = Uint8Array.from([...values.map(holds), false]);
    mask ??= new Uint8Array(codes.length).fill(1);
    for (let at = 0; at < codes.length; at++) mask[at] &= passes[codes[at]];
  }
  return mask;
}

// Where each frame's objects start in the columns.
async function objectStarts() {
  const { codes } = await column(DATA.columns.count), starts = new Uint32Array(DATA.total + 1);
  for (let at = 0; at < DATA.total; at++) starts[at + 1] = starts[at] + codes[at];
  return starts;
}

// A whole name finds only itself, and anything else the names that contain it.
async function nameTest(text) {
  const wanted = plain(text), { values } = await column(DATA.columns.object);
  const whole = values.some((name) => plain(name) === wanted);
  return { key: "object", holds: (name) => (whole ? plain(name) === wanted : plain(name).includes(wanted)) };
}

// The `positions` of the frames, and a test of whether a frame's nth object `matches`.
async function choose(now) {
  const tests = ranges(now), sort = now.sort ?? DEFAULT_ORDER;
  const frames = await passing(tests.filter((test) => test.of === "frame"));
  const objects = await passing([
    ...tests.filter((test) => test.of === "object"), ...(now.object ? [await nameTest(now.object)] : []),
  ]);
  const starts = (objects || OBJECT_ORDERS.includes(sort)) && (await objectStarts());
  let positions = now.damaged ? Uint32Array.from(DATA.damaged) : new Uint32Array(DATA.total).map((_, at) => at);
  if (now.kind && !VIEWS.includes(now.kind)) positions = positions.filter((at) => DATA.drawn[at]?.images[now.kind]);
  if (frames) positions = positions.filter((at) => frames[at]);
  if (objects) positions = positions.filter((at) => {
    for (let row = starts[at]; row < starts[at + 1]; row++) if (objects[row]) return true;
  });
  if (now.find) {
    const names = plain(await load(DATA.names)).split("\0"), wanted = plain(now.find);
    positions = positions.filter((at) => names[at].includes(wanted));
  }
  if (Object.hasOwn(DATA.columns, sort)) positions = sorted(positions, await sortKey(sort, starts, objects));
  const matches = (frame, nth) => !objects || (nth < frame.truth[1] && objects[starts[frame.position] + nth]);
  return { positions, matches };
}

// A frame goes by its rank, by the least value among its `objects`, or by its falling count.
async function sortKey(sort, starts, objects) {
  const { values, codes } = await column(DATA.columns[sort]), unknown = values.length;
  if (sort === "worst") return (at) => codes[at];
  if (!OBJECT_ORDERS.includes(sort)) return (at) => (codes[at] < unknown ? unknown - 1 - codes[at] : unknown);
  return (at) => {
    let least = unknown;
    for (let row = starts[at]; row < starts[at + 1]; row++) {
      if (!objects || objects[row]) least = Math.min(least, codes[row]);
    }
    return least;
  };
}

// A counting sort, since the keys are small integers and the positions many.
function sorted(positions, key) {
  const keys = positions.map(key), result = new Uint32Array(keys.length);
  const next = new Uint32Array(keys.reduce((most, one) => Math.max(most, one), 0) + 2);
  for (let at = 0; at < keys.length; at++) next[keys[at] + 1]++;
  for (let at = 1; at < next.length; at++) next[at] += next[at - 1];
  for (let at = 0; at < keys.length; at++) result[next[keys[at]]++] = positions[at];
  return result;
}
