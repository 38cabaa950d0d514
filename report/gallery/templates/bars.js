// Choosing a range of a histogram, by a click or by dragging across its bars.

const keyOf = (bar) => bar.closest("figure").dataset.key;
const span = (a, b) => [Math.min(a.dataset.low, b.dataset.low), Math.max(a.dataset.high, b.dataset.high)];

function markBars(key, low, high) {
  for (const bar of all(`[data-key=${key}] .bar`)) {
    bar.classList.toggle("chosen", Number(bar.dataset.low) >= low && Number(bar.dataset.high) <= high);
  }
}

// Choosing the same range again removes it.
function chooseBars(first, last) {
  const key = keyOf(first), range = span(first, last).join("..");
  go({ [key]: state()[key] === range ? null : range, damaged: null, page: null });
}

function dragFrom(first) {
  const chart = first.closest("figure");
  let last = first;
  chart.onpointerover = ({ target }) => {
    last = target.closest(".bar") ?? last;
    markBars(keyOf(first), ...span(first, last));
  };
  onpointerup = () => {
    chart.onpointerover = onpointerup = null;
    chooseBars(first, last);
  };
}

for (const bar of all(".bar")) {
  bar.onkeydown = (event) => void (event.key === "Enter" && chooseBars(bar, bar));
  bar.onpointerdown = (event) => void (event.button === 0 && dragFrom(bar));
}
