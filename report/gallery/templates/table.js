// The table of an open frame, and the facts about one of its rows.

const HINT = "Point at a box or a row to single it out. Click it to look closer, and again to see all.";
const RANKS = { missed: 0, false: 1, matched: 2, hidden: 3 };
const byFailure = (a, b) =>
  RANKS[a.outcome] - RANKS[b.outcome] || (a.outcome === "matched" && a.iou - b.iou) || a.index - b.index;
const figure = (value, scale, digits) => (Number.isFinite(value) ? (value * scale).toFixed(digits) : "");
const distanceOf = (box) => (box ? Math.hypot(...box.centre) : NaN);
const sidesOf = (box) => box.size.map((side) => figure(side, 100, 1)).join(" × ");
const swatch = (box) => element("i", { className: `swatch ${box.look}`, style: box.style });
const named = (box, text) => (box ? element("span", {}, swatch(box), text) : "");

function outcomeCell(row) {
  const className = { missed: "tag missed", false: "tag false", hidden: "soft" }[row.outcome]
    ?? (row.iou < 0.25 ? "warning" : "");
  return element("span", { className }, verdict(row));
}

function depthError({ truth, predicted }) {
  const error = Math.round(1000 * (distanceOf(predicted) - distanceOf(truth)));
  return Number.isNaN(error) ? "" : `${error > 0 ? "+" : ""}${error}`;
}

const objectCell = ({ truth }) => named(truth, truth && `${truth.number} ${truth.name}`);
const occlusionCell = ({ truth }) => figure(truth?.occlusion, 100, 0);

// Each column's title, tooltip and cell.
const COLUMNS = DATA.predicted ? [
  ["Object", "Its id and name", objectCell],
  ["Pred.", "The id of the prediction", ({ predicted }) => named(predicted, predicted?.number)],
  ["IoU", "Of the two boxes, from 0 to 1", outcomeCell],
  ["Depth, mm", "How much farther from the camera the prediction is", depthError],
  ["Score", "Of the prediction", ({ predicted }) => figure(predicted?.score, 1, 2)],
  ["Occl., %", "The hidden fraction of the object", occlusionCell],
] : [
  ["Object", "Its id and name", objectCell],
  ["Sides, cm", "Of its box", ({ truth }) => sidesOf(truth)],
  ["Distance, m", "From the camera to its centre", ({ truth }) => figure(distanceOf(truth), 1, 3)],
  ["Occl., %", "Its hidden fraction", occlusionCell],
];

function table(titles, rows) {
  return element("table", {}, element("thead", {}, element("tr", {}, ...titles)), element("tbody", {}, ...rows));
}

const tableRow = (cells) => element("tr", {}, ...cells.map((cell, at) => element(at ? "td" : "th", {}, cell)));

function objectTable(frame) {
  const rows = frame.rows.toSorted(byFailure).map((row) => {
    const line = Object.assign(tableRow(COLUMNS.map(([, , cell]) => cell(row))), { tabIndex: 0 });
    line.dataset.row = row.index;
    return line;
  });
  return table(COLUMNS.map(([text, title]) => element("th", { title }, text)), rows);
}

function facts(row) {
  if (!row) return element("p", {}, HINT);
  const cells = (box) => [
    named(box, box.number), sidesOf(box), box.centre.map((part) => figure(part, 1, 3)).join(", "),
    figure(box.score, 1, 2),
  ];
  const titles = ["Box", "Sides, cm", "Centre, m", "Score"].map((text) => element("th", {}, text));
  return table(titles, row.boxes.map((box) => tableRow(cells(box))));
}
