// The page of frames, its tools, and showing what the address says.

const PER_PAGE = 24;
const OPENED_HERE = "opened here"; // marks the step that opened a frame, so that closing it can go back
const CLOSED = { frame: null, box: null, view: null };
const shown = { filter: null, chosen: null, page: null, request: 0, pageAfterClosing: null };

function card(frame, kind, matches) {
  const panel = imagePanel(frame, kind);
  for (const group of panel.querySelectorAll("[data-row]")) {
    group.classList.toggle("faded", !matches(frame, Number(group.dataset.row)));
  }
  const caption = element("figcaption", {},
    element("span", {}, frame.name), element("span", { className: frame.fault ? "warning" : "soft" }, summary(frame)));
  const changes = { ...CLOSED, frame: frame.name };
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes, OPENED_HERE);
  };
  return element("a", { className: "card", href: link(changes), onclick }, element("figure", {}, panel, caption));
}

function showTools(now, page, pages) {
  $("kind").value = now.kind ?? "left";
  $("sort").value = now.sort ?? DEFAULT_ORDER;
  for (const id of ["find", "object"]) if (document.activeElement !== $(id)) $(id).value = now[id] ?? "";
  all(".bar").forEach((bar) => bar.classList.remove("chosen"));
  const filters = ranges(now).map(({ key, title, low, high, unit }) => {
    markBars(key, low, high);
    return [key, `${title} ${low === high ? low : `${low} to ${high}`}${unit}`];
  });
  $("filters").replaceChildren(...[...filters, ...(now.damaged ? [["damaged", "Damaged"]] : [])].map(([key, text]) =>
    element("button", { title: "Remove this filter", onclick: () => go({ [key]: null, page: null }) }, `${text} ×`)));
  const count = shown.chosen.positions.length, everything = counted(DATA.total, "frame");
  const why = VIEWS.includes($("kind").value) || Object.keys(DATA.drawn).length === DATA.total ? "" : " are drawn";
  $("status").textContent = count === DATA.total ? everything : `${count.toLocaleString("en")} of ${everything}${why}`;
  Object.assign($("page"), { value: page, max: pages });
  $("pages").textContent = `of ${pages.toLocaleString("en")}`;
  Object.assign($("previous"), { disabled: page === 1, onclick: () => go({ page: page - 1 }) });
  Object.assign($("next"), { disabled: page === pages, onclick: () => go({ page: page + 1 }) });
}

function showSteps(frame) {
  const { positions } = shown.chosen, index = positions.indexOf(frame.position);
  for (const [id, other] of [["before", index - 1], ["after", index + 1]]) {
    const page = Math.floor(other / PER_PAGE) + 1;
    const step = async () => amend({ frame: (await frameAt(positions[other])).name, box: null, page });
    Object.assign($(id), { disabled: positions[other] === undefined, onclick: step });
  }
}

async function frameNamed(name, near) {
  const position = near.find((frame) => frame.name === name)?.position
    ?? (await load(DATA.names)).split("\0").indexOf(name);
  return position < 0 ? null : frameAt(position);
}

async function show() {
  const { frame: name, box, view, page: wanted, ...filters } = state(), now = state();
  const request = ++shown.request, filter = JSON.stringify(filters);
  const chosen = filter === shown.filter ? shown.chosen : await choose(now);
  const pages = Math.max(Math.ceil(chosen.positions.length / PER_PAGE), 1);
  const page = Math.min(Math.max(parseInt(wanted) || 1, 1), pages);
  const frames = await Promise.all([...chosen.positions.slice((page - 1) * PER_PAGE, page * PER_PAGE)].map(frameAt));
  const frame = name && (await frameNamed(name, frames)), detail = frame && (await loadDetail(frame));
  if (request !== shown.request) return;
  if (filter !== shown.filter || page !== shown.page) {
    $("frames").replaceChildren(...frames.map((one) => card(one, now.kind ?? "left", chosen.matches)));
    scrollBy(0, Math.min($("frames").getBoundingClientRect().top - $("tools").offsetHeight, 0));
  }
  Object.assign(shown, { filter, chosen, page });
  showTools(now, page, pages);
  if (detail) {
    showDetail(detail, now);
    showSteps(frame);
  } else hideDetail();
  Object.assign($("trouble"), { hidden: !name || Boolean(frame), textContent: `This set has no frame named ${name}.` });
  document.body.dataset.shows = location.hash;
}

function complain(error) {
  hideDetail();
  Object.assign($("trouble"), { hidden: false, textContent: error.message });
}

function refresh() {
  show().catch(complain);
}

function closeFrame() {
  if (history.state !== OPENED_HERE) return amend(CLOSED);
  shown.pageAfterClosing = { page: state().page };
  history.back();
}

onerror = (message) => complain({ message });
onresize = () => opened.frame && refresh();
onpopstate = () => {
  const changes = shown.pageAfterClosing;
  shown.pageAfterClosing = null;
  changes ? amend(changes) : refresh();
};
onkeydown = (event) => {
  const typing = event.target.matches("select, input:not([type=checkbox])");
  if (typing || event.altKey || event.ctrlKey || event.metaKey) return;
  const buttons = $("detail").open ? ["before", "after"] : ["previous", "next"];
  $(buttons[["ArrowLeft", "ArrowRight"].indexOf(event.key)])?.click();
};
for (const id of ["kind", "sort"]) $(id).onchange = () => go({ [id]: $(id).value, page: null });
for (const id of ["find", "object"]) $(id).oninput = () => amend({ [id]: $(id).value.trim(), page: null });
$("page").onchange = () => go({ page: $("page").value });
$("close").onclick = $("detail").oncancel = closeFrame;
for (const select of all("[name=method]")) {
  const own = select.value;
  select.onchange = () => {
    location.assign(select.value + link({ box: null }));
    select.value = own; // for when Back returns here
  };
}
for (const box of all("[type=checkbox]")) {
  box.onchange = () => {
    all(`[name=${box.name}]`).forEach((twin) => (twin.checked = box.checked));
    document.body.classList.toggle(`no-${box.name}`, !box.checked);
  };
}
document.body.classList.add("no-masks", DATA.predicted ? "paired" : "plain");
refresh();
