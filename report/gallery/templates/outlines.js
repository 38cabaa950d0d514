// A chunk's boxes, and drawing them over an image.

const BOX_BYTES = 50;
const NEAR = 0.001;

function readBox(chunk, side, row) {
  const table = chunk.tables[side], start = row * BOX_BYTES;
  const entry = (at) => table.getInt16(start + 2 * at, true) / 32767;
  const number = (at) => table.getFloat32(start + 12 + 4 * at, true);
  const a = [0, 1, 2].map(entry), b = [3, 4, 5].map(entry);
  const c = [0, 1, 2].map((at) => a[(at + 1) % 3] * b[(at + 2) % 3] - a[(at + 2) % 3] * b[(at + 1) % 3]);
  const id = table.getUint16(start + 44, true);
  return {
    side, id, rotation: [a, b, c], centre: [0, 1, 2].map(number), size: [3, 4, 5].map(number),
    occlusion: number(6), score: number(7), name: chunk.names[table.getUint32(start + 46, true)],
    colour: DATA.predicted ? `var(--${side})` : `rgb(${DATA.colours[id % DATA.colours.length]})`,
  };
}

// The outlines, as SVG paths, of the edges at the front of a box and of those at its back.
function outlines(box, camera, right) {
  const [, , fx, fy, cx, cy, baseline, doffs] = camera;
  const centre = [box.centre[0] - (right ? baseline : 0), box.centre[1], box.centre[2]];
  const sign = (corner, axis) => ((corner >> axis) & 1) * 2 - 1;
  const sum = (term) => term(0) + term(1) + term(2);
  const point = (corner) =>
    box.rotation.map((row, at) => centre[at] + sum((axis) => (row[axis] * sign(corner, axis) * box.size[axis]) / 2));
  const facesCamera = (corner, axis) =>
    -sign(corner, axis) * sum((at) => box.rotation[at][axis] * centre[at]) > box.size[axis] / 2;
  const pixel = (end, other) => {
    const fraction = end[2] < NEAR ? (NEAR - end[2]) / (other[2] - end[2]) : 0;
    const [x, y, z] = end.map((value, at) => value + fraction * (other[at] - value));
    return `${((fx * x) / z + cx + (right ? doffs : 0)).toFixed(1)} ${((fy * y) / z + cy).toFixed(1)}`;
  };
  const paths = { front: "", back: "" };
  for (let corner = 0; corner < 8; corner++) {
    for (const axis of [0, 1, 2].filter((axis) => sign(corner, axis) < 0)) {
      const from = point(corner), to = point(corner | (1 << axis));
      const side = facesCamera(corner, (axis + 1) % 3) || facesCamera(corner, (axis + 2) % 3) ? "front" : "back";
      if (Math.max(from[2], to[2]) > NEAR) paths[side] += `M${pixel(from, to)}L${pixel(to, from)}`;
    }
  }
  return paths;
}

function overlay(frame, right) {
  const shape = (tag, attributes, ...children) => {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children);
    return node;
  };
  const groups = frame.boxes.map((box, at) => {
    const { front, back } = outlines(box, frame.camera, right);
    return shape("g", { class: box.side, "data-box": at, style: `stroke: ${box.colour}` },
      shape("path", { class: "back", d: back }), shape("path", { class: "shade", d: front }), shape("path", { d: front }));
  });
  const [width, height] = frame.camera;
  // The inner image clips the boxes where the outer one has another shape.
  const clipped = shape("svg", { width, height, viewBox: `-0.5 -0.5 ${width} ${height}` }, ...groups);
  return shape("svg", { viewBox: `0 0 ${width} ${height}` }, clipped);
}
