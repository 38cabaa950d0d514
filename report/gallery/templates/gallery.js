// The page shows what its address says after the #, so every view can be bookmarked and gone back to.

const PER_PAGE = 24;
const VIEWS = ["left", "right"];
const $ = (id) => document.getElementById(id);
const all = (selector) => document.querySelectorAll(selector);
const state = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const shown = { filter: null, positions: [], page: null, request: 0 };

function link(changes) {
  const entries = Object.entries({ ...state(), ...changes }).filter(([, value]) => value || value === 0);
  return `#${new URLSearchParams(entries)}`;
}

function go(changes, how = "assign") {
  location[how](link(changes));
}

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

async function select({ kind, find, bar, damaged }) {
  let positions = damaged ? DATA.damaged : Array.from({ length: DATA.total }, (_, at) => at);
  if (kind && !VIEWS.includes(kind)) positions = positions.filter((at) => DATA.drawn[at]?.[kind]);
  if (bar) {
    const [histogram, bit] = bar.split(".");
    const masks = bytes(await load(DATA.masks[histogram]));
    positions = positions.filter((at) => (masks.getUint32(4 * at, true) >>> bit) & 1);
  }
  if (find) {
    const plain = (text) => text.normalize().toLowerCase();
    const names = await load(DATA.names[0]), wanted = plain(find);
    positions = positions.filter((at) => plain(names[at]).includes(wanted));
  }
  return positions;
}

function image(frame, kind, boxes) {
  const [width, height] = frame.camera ?? [7, 4];
  const holder = element("div", { className: "image" });
  holder.style.aspectRatio = width / height;
  const say = (text) => holder.prepend(element("span", {}, text));
  const [key, note] = frame.drawn?.[kind] ?? [];
  const file = frame.files?.[VIEWS.indexOf(kind)];
  // A frame with no views has its boxes on its disparity or depth.
  const stored = key ?? (kind === "left" && !file && (frame.drawn?.disparity ?? frame.drawn?.depth)?.[0]);
  const folder = frame.name.split("/").slice(0, -1);
  const src = stored ? address(DATA.store, `${stored}.jpg`) : file && address(DATA.root, ...folder, file);
  if (src) {
    const image = element("img", { src, alt: `${frame.name}, ${kind}` });
    image.onerror = () => {
      image.remove();
      say(note || `${file ?? kind} is missing, damaged or of a kind that browsers do not show`);
    };
    holder.append(image);
  } else if (note || !frame.camera) say(note ?? frame.fault);
  if (frame.camera && boxes && (kind !== "right" || frame.camera[6])) holder.append(overlay(frame, kind === "right"));
  return holder;
}

function summary(frame) {
  if (!frame.camera) return "damaged";
  const objects = counted(frame.truth[1], "object");
  if (!DATA.predicted) return objects;
  if (frame.predicted) return `${objects}, ${frame.predicted[1]} predicted`;
  return `${objects}, ${frame.fault ? "damaged" : "no"} prediction file`;
}

function card(frame, kind) {
  const caption = element("figcaption", {},
    element("span", {}, frame.name.replace(/\.json$/i, "")),
    element("span", { className: frame.fault ? "warning" : "soft" }, summary(frame)));
  const href = link({ frame: frame.position });
  return element("a", { className: "card", href }, element("figure", {}, image(frame, kind, true), caption));
}

function objectTable(frame) {
  const figure = (value, scale, digits) => (Number.isNaN(value) ? "" : (value * scale).toFixed(digits));
  const titles = ["Object", "Size, cm", "Centre, m", "Distance, m", "Occlusion, %", "Score"];
  const rows = frame.boxes.map((box, at) => {
    const swatch = element("i", { className: "swatch", style: `background: ${box.colour}` });
    const cells = [
      box.size.map((side) => figure(side, 100, 1)).join(" × "), box.centre.map((part) => figure(part, 1, 3)).join(", "),
      figure(Math.hypot(...box.centre), 1, 3), figure(box.occlusion, 100, 0), figure(box.score, 1, 2),
    ];
    const single = (on) => () =>
      all("#images g").forEach((group) => group.classList.toggle("faded", on && group.dataset.box !== `${at}`));
    return element("tr", { onmouseenter: single(true), onmouseleave: single(false) },
      element("th", {}, swatch, `${box.id} ${box.name}`), ...cells.map((text) => element("td", {}, text)));
  });
  const head = element("thead", {}, element("tr", {}, ...titles.map((text) => element("th", {}, text))));
  return element("table", {}, head, element("tbody", {}, ...rows));
}

function showDetail(frame) {
  Object.assign($("name"), { textContent: frame.name, href: address(DATA.root, frame.name) });
  const size = frame.camera ? `, ${frame.camera[0]} × ${frame.camera[1]}` : "";
  $("summary").textContent = `Position ${frame.position}${size}, ${summary(frame)}`;
  $("note").textContent = frame.fault ?? (frame.drawn ? "" :
    `To draw this frame’s disparity, depth and normals, run “primitivepose view” again with --start ${frame.position}.`);
  const kinds = DATA.kinds.filter(([kind], at) => frame.drawn?.[kind] || frame.files?.[at] || kind === "left");
  $("images").replaceChildren(...kinds.map(([kind, title]) => {
    const [key, note] = frame.drawn?.[kind] ?? [];
    const caption = element("figcaption", {}, element("b", {}, title), " ", element("span", { className: "soft" }, key ? note : ""));
    const panel = element("figure", { className: "card" }, image(frame, kind, VIEWS.includes(kind)), caption);
    panel.firstChild.onclick = () => panel.classList.toggle("large") && panel.scrollIntoView({ block: "center" });
    return panel;
  }));
  $("objects").replaceChildren(objectTable(frame));
  $("objects").hidden = !frame.boxes.length;
  const index = shown.positions.indexOf(frame.position);
  for (const [id, other] of [["before", index - 1], ["after", index + 1]]) {
    const changes = { frame: shown.positions[other], page: Math.floor(other / PER_PAGE) + 1 };
    Object.assign($(id), { disabled: changes.frame === undefined, onclick: () => go(changes, "replace") });
  }
  if (!$("detail").open) $("detail").showModal();
}

function showTools({ kind = "left", find = "", bar, damaged }, page, pages) {
  $("kind").value = kind;
  if (document.activeElement !== $("find")) $("find").value = find;
  all(".bar").forEach((one) => one.classList.toggle("chosen", one.dataset.bar === bar));
  const filter = damaged ? "Damaged" : document.querySelector(".chosen")?.dataset.text;
  Object.assign($("clear"), { hidden: !filter, textContent: `${filter} ×` });
  const count = shown.positions.length, everything = counted(DATA.total, "frame");
  const why = VIEWS.includes(kind) || Object.keys(DATA.drawn).length === DATA.total ? "" : "; --draw makes more of these";
  $("status").textContent = count === DATA.total ? everything : `${count.toLocaleString("en")} of ${everything}${why}`;
  Object.assign($("page"), { value: page, max: pages });
  $("pages").textContent = `of ${pages.toLocaleString("en")}`;
  Object.assign($("previous"), { disabled: page === 1, onclick: () => go({ page: page - 1 }) });
  Object.assign($("next"), { disabled: page === pages, onclick: () => go({ page: page + 1 }) });
}

async function show() {
  const now = state(), request = ++shown.request;
  const filter = JSON.stringify([now.kind, now.find, now.bar, now.damaged]);
  const positions = filter === shown.filter ? shown.positions : await select(now);
  const pages = Math.max(Math.ceil(positions.length / PER_PAGE), 1);
  const page = Math.min(Math.max(parseInt(now.page) || 1, 1), pages);
  const frames = await Promise.all(positions.slice((page - 1) * PER_PAGE, page * PER_PAGE).map(frameAt));
  const open = /^\d+$/.test(now.frame) && now.frame < DATA.total && (await frameAt(Number(now.frame)));
  if (request !== shown.request) return;
  if (filter !== shown.filter || page !== shown.page) {
    $("frames").replaceChildren(...frames.map((frame) => card(frame, now.kind ?? "left")));
    scrollBy(0, Math.min($("frames").getBoundingClientRect().top - $("tools").offsetHeight, 0));
  }
  Object.assign(shown, { filter, positions, page });
  showTools(now, page, pages);
  if (open) showDetail(open);
  else $("detail").close();
  $("trouble").hidden = true;
  document.body.dataset.shows = location.hash;
}

onhashchange = () => show().catch((error) => Object.assign($("trouble"), { hidden: false, textContent: error.message }));
onkeydown = (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey || event.target.matches("select, #find, #page")) return;
  const buttons = $("detail").open ? ["before", "after"] : ["previous", "next"];
  $(buttons[["ArrowLeft", "ArrowRight"].indexOf(event.key)])?.click();
};
$("kind").onchange = () => go({ kind: $("kind").value, page: null });
$("find").oninput = () => go({ find: $("find").value.trim(), page: null }, "replace");
$("page").onchange = () => go({ page: $("page").value });
$("clear").onclick = () => go({ bar: null, damaged: null, page: null });
$("close").onclick = $("detail").oncancel = () => go({ frame: null }, "replace");
all(".bar").forEach((one) => {
  one.onclick = () => go({ bar: one.matches(".chosen") ? null : one.dataset.bar, damaged: null, page: null });
  one.onkeydown = (event) => void (event.key === "Enter" && one.onclick());
});
all("[type=checkbox]").forEach((box) => {
  box.checked = true;
  box.onchange = () => {
    all(`[name=${box.name}]`).forEach((twin) => (twin.checked = box.checked));
    document.body.classList.toggle(`no-${box.name}`, !box.checked);
  };
});
onhashchange();
