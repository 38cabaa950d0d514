// The lines by which a box is drawn: a cylinder's or a sphere's contour, or else its edges.

const AXES = [0, 1, 2];
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => AXES.map((at) => a[(at + 1) % 3] * b[(at + 2) % 3] - a[(at + 2) % 3] * b[(at + 1) % 3]);
const times = (a, factor) => a.map((value) => value * factor);
const plus = (a, b, factor = 1) => a.map((value, at) => value + factor * b[at]);
const unit = (a) => times(a, 1 / Math.hypot(...a));
const axisOf = (box, axis) => box.rotation.map((row) => row[axis]);

const onCircle = (angle, z = 0) => [Math.cos(angle), Math.sin(angle), z];
const ring = (z) => Array.from({ length: 36 }, (_, at) => [at, at + 1].map((end) => onCircle((end * Math.PI) / 18, z)));

// For a box from -1 to 1, seen from `eye`: each segment's two ends, and whether it is at the front.
const CONTOURS = {
  box: (eye) => AXES.flatMap((axis) => [[-1, -1], [-1, 1], [1, -1], [1, 1]].map(([u, v]) => {
    const end = (along) => AXES.map((at) => [along, u, v][(at - axis + 3) % 3]);
    return [end(-1), end(1), u * eye[(axis + 1) % 3] > 1 || v * eye[(axis + 2) % 3] > 1];
  })),
  cylinder(eye) {
    const spread = Math.acos(1 / Math.max(Math.hypot(eye[0], eye[1]), 1)), towards = Math.atan2(eye[1], eye[0]);
    const rim = (z) => ring(z).map(([a, b]) => [a, b, z * eye[2] > 1 || dot(plus(a, b), [eye[0], eye[1], 0]) > 2]);
    const wall = (angle) => [onCircle(angle, -1), onCircle(angle, 1), true];
    return [...rim(1), ...rim(-1), wall(towards + spread), wall(towards - spread)];
  },
  sphere(eye) {
    const near = 1 / Math.max(dot(eye, eye), 1), radius = Math.sqrt(1 - near);
    const u = unit(cross(eye, Math.abs(unit(eye)[0]) < 0.5 ? [1, 0, 0] : [0, 1, 0])), v = unit(cross(eye, u));
    const point = ([x, y]) => plus(plus(times(eye, near), u, radius * x), v, radius * y);
    return ring(0).map((ends) => [...ends.map(point), true]);
  },
};

// A view has an `eye` in the camera frame, and `project`s a segment to two points, or to none.
// Returns SVG paths of the `front` and the `back`, their `bounds`, and their highest point, the `peak`.
function outline(box, view) {
  const offset = plus(view.eye, box.centre, -1), half = times(box.size, 0.5);
  const eye = AXES.map((axis) => dot(offset, axisOf(box, axis)) / half[axis]);
  const scaled = box.rotation.map((row) => row.map((value, axis) => value * half[axis]));
  const placed = (own) => scaled.map((row, at) => box.centre[at] + dot(row, own));
  const text = ([x, y]) => `${x.toFixed(2)} ${y.toFixed(2)}`;
  const paths = { front: "", back: "" }, points = [];
  for (const [from, to, front] of CONTOURS[box.shape](eye)) {
    const ends = view.project(placed(from), placed(to));
    if (!ends.length || !Number.isFinite(ends[0][0] + ends[0][1] + ends[1][0] + ends[1][1])) continue;
    paths[front ? "front" : "back"] += `M${text(ends[0])}L${text(ends[1])}`;
    points.push(...ends);
  }
  const peak = points.reduce((best, point) => (point[1] < best[1] ? point : best), points[0]);
  return { ...paths, peak, bounds: union(points.map((point) => [...point, ...point])) };
}

// Of rectangles [left, top, right, bottom], some of which may be null; null if all are.
function union(rectangles) {
  const grow = (a, b) => a.map((value, at) => (at < 2 ? Math.min : Math.max)(value, b[at]));
  return rectangles.filter(Boolean).reduce((total, one) => (total ? grow(total, one) : one), null);
}
