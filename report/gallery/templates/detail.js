// An open frame: one large view, two small ones and the table.

const opened = { frame: null, focus: null };

async function loadDetail(frame) {
  const [cloud, truth, predicted] = await Promise.all([
    cloudOf(frame), ...["truth", "predicted"].map((side) => frame.drawn?.[side] && load(frame.drawn[side])),
  ]);
  return { frame, cloud, masks: { truth, predicted } };
}

function showDetail({ frame, cloud, masks }, now) {
  if (!$("detail").open) $("detail").showModal();
  if (frame.position !== opened.frame?.position) {
    $("name").textContent = $("name").title = frame.name;
    if (frame.path) $("name").href = address(DATA.root, frame.path);
    $("summary").textContent = summary(frame);
    $("note").replaceChildren(...advice(frame));
    $("objects").replaceChildren(objectTable(frame));
    $("objects").scrollTop = $("detail").scrollTop = 0;
  }
  const focus = frame.rows.find((row) => row.key === now.box);
  Object.assign(opened, { frame, focus });
  document.querySelector("[name=masks]").disabled = !masks.truth && !masks.predicted;

  const kinds = DATA.kinds.filter(([kind], at) => frame.drawn?.images[kind] || frame.views?.[at] || kind === "left");
  const tabs = new Map([...kinds, ...(frame.camera ? Object.entries(PLANS) : [])]);
  const large = [now.view, now.kind, "left"].find((name) => tabs.has(name));
  $("tabs").replaceChildren(...[...tabs].map(([view, title]) =>
    element("button", { value: view, ariaPressed: view === large, onclick: () => amend({ view }) }, title)));
  for (const [id, name] of [["large", large], ["first", "top"], ["second", "side"]]) {
    const view = id !== "large" && name === large ? "left" : name, { clientWidth: width, clientHeight: height } = $(id);
    const tags = id === "large" ? "full" : "brief";
    const options = { width, height, aspect: width / height, focus, cloud, masks, tags };
    $(id).replaceChildren((view in PLANS ? planPanel : imagePanel)(frame, view, options));
    spreadTags($(id).firstChild);
  }
  singleOut(focus);
}

function hideDetail() {
  $("detail").close();
  opened.frame = null;
}

function advice(frame) {
  if (frame.fault) return [frame.fault];
  if (frame.drawn || !DATA.command) return [];
  const command = `${DATA.command} --start ${frame.position}`, folder = ownFolder();
  return [
    `To draw this frame’s points, masks and maps, run this${folder ? "" : " in the page’s folder"} and reload:`,
    element("code", {}, folder ? `cd '${folder.replaceAll("'", "'\\''")}' && ${command}` : command),
  ];
}

// Null on a server, and for a name that is not UTF-8.
function ownFolder() {
  if (location.protocol !== "file:") return null;
  try {
    return decodeURIComponent(new URL(".", location).pathname).replace(/^\/(?=\w:)/, ""); // as in /C:/
  } catch {
    return null;
  }
}

function singleOut(row) {
  for (const node of all("#detail [data-row]")) {
    const chosen = Number(node.dataset.row) === row?.index;
    node.classList.toggle("single", chosen);
    node.classList.toggle("faded", Boolean(row) && !chosen);
  }
  $("facts").replaceChildren(facts(row));
}

const rowOf = (event) => opened.frame?.rows[event.target.closest("[data-row]")?.dataset.row];

// A frame that appears under a resting pointer singles out nothing until that moves.
$("detail").onpointermove = $("objects").onkeyup = (event) => {
  const row = rowOf(event);
  singleOut(row ?? opened.focus);
  if (row && event.target.closest("#views")) all("tr.single")[0].scrollIntoView({ block: "nearest" });
};
$("views").onclick = $("objects").onclick = (event) => {
  const row = rowOf(event);
  if (row || event.target.closest(".panel")) amend({ box: row?.key === opened.focus?.key ? null : row?.key });
};
$("objects").onkeydown = (event) => void (event.key === "Enter" && event.target.click());
