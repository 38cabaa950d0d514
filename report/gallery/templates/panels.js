// A panel: a frame's boxes with their labels, over an image or points.

const NEAR = 0.001;
const percent = (fraction) => `${100 * fraction}%`;

function cameraView(camera, right) {
  const [, , fx, fy, cx, cy, baseline, doffs] = camera, shift = right ? baseline : 0;
  const pixel = (end, other) => {
    const [x, y, z] = end[2] < NEAR ? plus(end, plus(other, end, -1), (NEAR - end[2]) / (other[2] - end[2])) : end;
    return [(fx * (x - shift)) / z + cx + (right ? doffs : 0), (fy * y) / z + cy];
  };
  return { eye: [shift, 0, 0], project: (a, b) => (Math.max(a[2], b[2]) > NEAR ? [pixel(a, b), pixel(b, a)] : []) };
}

const rowBounds = (row, view) => union(row.boxes.map((box) => outline(box, view).bounds));

// The part [x, y, width, height] of a view that has this aspect and holds the bounds, enlarged by `margin`.
function framing([left, top, right, bottom], aspect, margin = 1) {
  const width = Math.max(right - left, (bottom - top) * aspect, 1) * margin, height = width / aspect;
  return [(left + right - width) / 2, (top + bottom - height) / 2, width, height];
}

// `tags` are "full", "brief" or none. `masks` are paths by side and id.
function overlay(rows, view, part, { tags, masks } = {}) {
  const [x, y, width, height] = part;
  const inSight = ([left, top, right, bottom]) => left < x + width && right > x && top < y + height && bottom > y;
  const drawn = rows.map((row) => {
    const lines = row.boxes.map((box) => outline(box, view));
    return { row, lines, bounds: union(lines.map((one) => one.bounds)) };
  }).filter(({ bounds }) => bounds && inSight(bounds));
  // Small boxes lie over large ones, so that each can be pointed at.
  const area = ({ bounds: [left, top, right, bottom] }) => (right - left) * (bottom - top);
  const groups = drawn.sort((a, b) => area(b) - area(a)).map(({ row, lines }) => shape("g", { "data-row": row.index },
    ...row.boxes.map((box, at) => boxShape(box, lines[at], masks?.[box.side]?.[box.id]))));
  const labels = !tags ? [] : drawn.sort((a, b) => byFailure(a.row, b.row)).map(({ row, lines }) => {
    const full = `${row.boxes.map((box) => box.number).join(" · ")} ${verdict(row)}`.trim();
    const tag = element("span", { className: `tag ${tags} ${row.outcome ?? ""}` }, tags === "full" ? full : row.key);
    const [u, v] = lines.find((one) => one.peak).peak;
    Object.assign(tag.dataset, { row: row.index }, row.boxes.length === 1 && { side: row.boxes[0].side });
    Object.assign(tag.style, { left: percent((u - x) / width), top: percent((v - y) / height) });
    return tag;
  });
  // Some sets have true masks and no boxes.
  const boxless = rows.some((row) => row.truth) ? [] : Object.values(masks?.truth ?? {})
    .map((d) => shape("path", { class: "mask truth", "data-side": "truth", d }));
  return [shape("svg", { viewBox: part.join(" ") }, ...boxless, ...groups), ...labels];
}

function boxShape(box, { front, back, bounds }, mask) {
  const [x, y, right, bottom] = bounds ?? [0, 0, 0, 0];
  const paths = Object.entries({ mask, back, shade: front, front }).filter(([, d]) => d);
  return shape("g", { class: box.look, style: box.style, "data-side": box.side },
    shape("rect", { x, y, width: right - x, height: bottom - y }),
    ...paths.map(([name, d]) => shape("path", { class: name, d })));
}

// Moves each label of a panel on the screen over its box, or to the nearest place that is free.
function spreadTags(panel) {
  const rectangle = (node) => [node.offsetLeft, node.offsetTop, node.offsetWidth, node.offsetHeight];
  const tags = [...panel.querySelectorAll(".tag")], taken = [...panel.querySelectorAll(".caption")].map(rectangle);
  const within = (value, most) => Math.max(Math.min(value, most), 0), { clientWidth, clientHeight } = panel;
  tags.map(rectangle).forEach(([left, top, width, height], at) => {
    const x = within(left - width / 2, clientWidth - width);
    const places = [-1, 0, -2, 1].map((step) => within(top + step * (height + 1), clientHeight - height));
    const free = (y) => taken.every(([u, v, w, h]) => x >= u + w || u >= x + width || y >= v + h || v >= y + height);
    const y = places.find(free) ?? places[0];
    taken.push([x, y, width, height]);
    Object.assign(tags[at].style, { left: `${x}px`, top: `${y}px`, zIndex: tags.length - at });
  });
}

// A drawn image, or else the frame's own `file`. For a frame with no views, its disparity or depth `standsIn`.
function imageOf(frame, kind) {
  const images = frame.drawn?.images ?? {}, [drawn, note] = images[kind] ?? [];
  const file = frame.views?.[VIEWS.indexOf(kind)];
  if (drawn) return { src: address(DATA.store, drawn), note };
  if (file) return { src: address(DATA.root, frame.path.replace(/[^/]*$/, "."), file), file, note };
  const standsIn = kind === "left" && (images.disparity ?? images.depth)?.[0];
  return { src: standsIn && address(DATA.store, standsIn), note, standsIn };
}

// One of `DATA.kinds`, in a panel of this `aspect`; close up if a row is in `focus`.
function imagePanel(frame, kind, { aspect, focus, ...extras } = {}) {
  const [width, height] = frame.camera ?? [7, 4], panel = element("div", { className: "panel" });
  if (!aspect) panel.style.aspectRatio = width / height;
  const view = frame.camera && (kind !== "right" || frame.camera[6]) && cameraView(frame.camera, kind === "right");
  const whole = framing([-0.5, -0.5, width - 0.5, height - 0.5], aspect ?? width / height);
  const bounds = view && focus && rowBounds(focus, view), close = bounds && framing(bounds, aspect, 2.5);
  const kept = (at) => Math.min(Math.max(close[at], whole[at]), whole[at] + whole[at + 2] - close[at + 2]);
  const part = close && close[2] < whole[2] ? [kept(0), kept(1), close[2], close[3]] : whole;

  const { src, file, note, standsIn } = imageOf(frame, kind);
  const say = (text) => panel.prepend(element("p", {}, text));
  if (src) {
    const image = element("img", { src, className: standsIn ? "stand-in" : kind, alt: `${frame.name}, ${kind}` });
    Object.assign(image.style, {
      left: percent((-0.5 - part[0]) / part[2]), top: percent((-0.5 - part[1]) / part[3]),
      width: percent(width / part[2]), height: percent(height / part[3]),
    });
    image.onerror = () => {
      image.remove();
      say(note || `${file ?? kind} is missing, damaged or of a kind that browsers do not show`);
    };
    panel.append(image);
  } else if (note || !frame.camera) say(note ?? frame.fault);
  if (view) panel.append(...overlay(frame.rows, view, part, kind === "right" ? { tags: extras.tags } : extras));
  if (aspect && src && note) panel.append(element("span", { className: "caption" }, note));
  return panel;
}
