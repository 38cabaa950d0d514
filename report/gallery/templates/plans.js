// The boxes over the measured points, seen from above and from the side. These views are in millimetres.

const PLANS = { top: "From above", side: "From the side" };

// Level axes in the camera frame. Without a pose or a support, up is the image's.
function levelAxes(frame) {
  const up = unit(frame.up ?? [0, -1, 0]);
  const right = unit(cross(Math.abs(up[2]) > 0.99 ? [0, Math.sign(up[2]), 0] : [0, 0, 1], up));
  return { up, right, ahead: cross(up, right) };
}

// The camera is below the top view, and to the left of the side view.
function planView(frame, name) {
  const { up, right, ahead } = levelAxes(frame);
  const [across, down, towards] = name === "top" ? [right, times(ahead, -1), up] : [ahead, times(up, -1), right];
  const project = (...ends) => ends.map((end) => [1000 * dot(end, across), 1000 * dot(end, down)]);
  return { up, across, down, towards, project, eye: times(towards, 1e5) };
}

// x, y and z of each point, and the angle between neighbours.
async function cloudOf(frame) {
  if (!frame.drawn?.points) return null;
  const part = await load(frame.drawn.points), [, , fx, fy, cx, cy] = frame.camera;
  if (!part.points) {
    const stream = new Blob([bytes(part.differences)]).stream().pipeThrough(new DecompressionStream("deflate"));
    const differences = new Int16Array(await new Response(stream).arrayBuffer()), points = [];
    for (let at = 0, level = 0; at < differences.length; at++) {
      const z = (level += differences[at]) * part.unit;
      const u = (at % part.columns) * part.step, v = Math.floor(at / part.columns) * part.step;
      if (level) points.push(((u - cx) / fx) * z, ((v - cy) / fy) * z, z);
    }
    part.points = Float32Array.from(points);
  }
  return { points: part.points, spacing: part.step / fx };
}

// From the least to the most that the boxes reach along a direction.
function reach(boxes, direction) {
  const along = (box) => AXES.map((axis) => Math.abs(dot(direction, axisOf(box, axis))));
  const radius = (box) => dot(along(box), box.size) / 2;
  const ends = boxes.flatMap((box) => [-1, 1].map((sign) => dot(box.centre, direction) + sign * radius(box)));
  return ends.reduce(([low, high], end) => [Math.min(low, end), Math.max(high, end)], [Infinity, -Infinity]);
}

// Higher points are brighter. Those that would cover the boxes, or lie beside them in the side view, are left out.
function pointCanvas({ points, spacing }, view, part, boxes, width, height) {
  const canvas = element("canvas", { width, height }), pixels = new ImageData(width, height), scale = width / part[2];
  const [low, high] = reach(boxes, view.up), [back, front] = reach(boxes, view.towards), slack = (high - low) / 8;
  const farthest = view.towards === view.up ? -Infinity : back - slack, point = [0, 0, 0];
  for (let at = 0; at < points.length; at += 3) {
    for (let axis = 0; axis < 3; axis++) point[axis] = points[at + axis];
    const depth = dot(point, view.towards);
    if (depth < farthest || depth > front + slack) continue;
    const size = Math.min(Math.ceil(1000 * spacing * point[2] * scale * 0.7), 3);
    const x = Math.round((1000 * dot(point, view.across) - part[0]) * scale - size / 2);
    const y = Math.round((1000 * dot(point, view.down) - part[1]) * scale - size / 2);
    const rise = Math.min(Math.max((dot(point, view.up) - low) / (high - low), 0), 1);
    const opacity = (view.towards === view.up ? 35 : 70) + 120 * Math.sqrt(rise);
    for (let v = Math.max(y, 0); v < Math.min(y + size, height); v++) {
      for (let u = Math.max(x, 0); u < Math.min(x + size, width); u++) {
        const first = 4 * (v * width + u);
        if (opacity > pixels.data[first + 3]) pixels.data.fill(255, first, first + 3)[first + 3] = opacity;
      }
    }
  }
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}

// All but stray predictions, which would make the others tiny.
function mainRows(rows) {
  const distance = (row) => Math.hypot(...row.boxes[0].centre), truth = rows.filter((row) => row.truth);
  const distances = (truth.length ? truth : rows).map(distance).sort((a, b) => a - b);
  return rows.filter((row) => row.truth || distance(row) < 2 * distances[Math.floor(0.9 * distances.length)]);
}

// A round length, of at most a quarter of the view's `width`.
function scaleBar(width) {
  const power = 10 ** Math.floor(Math.log10(width / 4));
  const length = power * [5, 2, 1].find((factor) => factor * power <= width / 4);
  return element("span", { className: "scale", style: `width: ${percent(length / width)}` }, `${length / 10} cm`);
}

function planPanel(frame, name, { width, height, focus, cloud, tags }) {
  const panel = element("div", { className: `panel ${name}` }), view = planView(frame, name);
  const rows = focus ? [focus] : mainRows(frame.rows), bounds = union(rows.map((row) => rowBounds(row, view)));
  const caption = `${PLANS[name]}, camera ${name === "top" ? "at the bottom" : "on the left"}`;
  panel.append(element("span", { className: "caption" }, caption));
  if (!bounds) return panel;
  const part = framing(bounds, width / height, focus ? 1.8 : 1.2), boxes = rows.flatMap((row) => row.boxes);
  const [svg, ...labels] = overlay(frame.rows, view, part, { tags });
  const [beyond] = view.project(times(boxes[0].centre, 2));
  if (focus) svg.prepend(shape("path", { class: "sight", d: `M0 0L${beyond.join(" ")}` }));
  panel.prepend(...(cloud ? [pointCanvas(cloud, view, part, boxes, width, height)] : []), svg);
  panel.append(...labels, scaleBar(part[2]));
  return panel;
}
