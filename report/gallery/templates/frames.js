// A frame from its chunk, with a row for each pair of boxes and each box that has no partner.

const BOX_BYTES = 60;
const SHAPES = ["box", "cylinder", "sphere"];
const OUTCOMES = [null, "matched", "missed", "false", "hidden"];

async function frameAt(position) {
  const chunk = await load(DATA.chunks[Math.floor(position / DATA.perChunk)]);
  const frame = chunk.frames[position % DATA.perChunk];
  const [truth, predicted] = ["truth", "predicted"].map((side) => {
    const [first, count] = frame[side] ?? [0, 0], letters = (BOX_BYTES * 4) / 3; // of Base64
    const table = new DataView(bytes(chunk[side].slice(first * letters, (first + count) * letters)).buffer);
    return Array.from({ length: count }, (_, at) => readBox(table, at * BOX_BYTES, side, chunk.names));
  });
  const taken = new Set(truth.map((box) => box.partner));
  const rows = [
    ...truth.map((box) => ({ truth: box, predicted: predicted[box.partner] })),
    ...predicted.filter((_, at) => !taken.has(at)).map((box) => ({ predicted: box })),
  ].map((row, index) => {
    const boxes = [row.truth, row.predicted].filter(Boolean);
    return { ...row, index, boxes, outcome: boxes[0].outcome, iou: boxes[0].iou, key: boxes[0].number };
  });
  return { ...frame, position, rows, drawn: DATA.drawn[position] };
}

function readBox(table, start, side, names) {
  const entry = (at) => table.getInt16(start + 2 * at, true) / 32767;
  const number = (at) => table.getFloat32(start + 12 + 4 * at, true);
  const a = [0, 1, 2].map(entry), b = [3, 4, 5].map(entry), id = table.getUint16(start + 56, true);
  const outcome = DATA.paired ? OUTCOMES[table.getUint8(start + 59)] : null;
  return {
    side, id, outcome, number: side === "truth" ? `${id}` : `P${id}`,
    rotation: [a, b, cross(a, b)], centre: [0, 1, 2].map(number), size: [3, 4, 5].map(number),
    occlusion: number(6), score: number(7), iou: number(8), name: names[table.getUint32(start + 48, true)],
    partner: table.getInt32(start + 52, true), shape: SHAPES[table.getUint8(start + 58)],
    // The style sheet has a colour for each `look`. Without predictions, each object has its own.
    look: outcome && outcome !== "matched" ? outcome : side,
    style: DATA.predicted ? "" : `--colour: rgb(${DATA.colours[id % DATA.colours.length]})`,
  };
}

// The IoU of a pair, or the word for what went wrong.
const verdict = (row) => (row.outcome === "matched" ? row.iou.toFixed(2) : row.outcome ?? "");

function summary(frame) {
  if (!frame.camera) return "damaged";
  const objects = counted(frame.truth[1], "object");
  if (!DATA.predicted) return objects;
  if (!frame.predicted) return `${objects}, ${frame.fault ? "damaged" : "no"} prediction file`;
  if (!frame.rows.some((row) => row.outcome)) return `${objects}, ${frame.predicted[1]} predicted`;
  const having = (...outcomes) => frame.rows.filter((row) => outcomes.includes(row.outcome));
  const demanded = having("matched", "missed"), sum = demanded.reduce((total, row) => total + row.iou, 0);
  return [
    ...["missed", "false"].filter((word) => having(word).length).map((word) => `${having(word).length} ${word}`),
    ...(demanded.length ? [`IoU ${(sum / demanded.length).toFixed(2)}`] : []),
  ].join(", ") || objects;
}
