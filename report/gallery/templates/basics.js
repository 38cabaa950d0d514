// Making elements, and the page's state. That is all in the address after the #, so any view can be bookmarked.

const $ = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const state = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

// Children that are strings stay text.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function link(changes) {
  return `#${new URLSearchParams(Object.entries({ ...state(), ...changes }).filter(([, value]) => value))}`;
}

// `go` makes a step that Back undoes, and `amend` changes the present one.
function go(changes, mark = null) {
  history.pushState(mark, "", link(changes));
  refresh();
}

function amend(changes) {
  history.replaceState(history.state, "", link(changes));
  refresh();
}
