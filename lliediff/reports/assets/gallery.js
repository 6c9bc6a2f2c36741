// Names reach the page only as text nodes.
const byId = (id) => document.getElementById(id);
const { pictures, metrics, runs } = JSON.parse(byId("gallery-data").textContent);
const stage = byId("stage");
const panes = [...stage.querySelectorAll(".pane")];
const dividers = [...stage.querySelectorAll(".divider")];
const MOST_ZOOM = 32;

let stem = null;
let shown = []; // the panes that hold a picture
let cuts = []; // the dividers' places, as shares of the stage's width
let view = { zoom: 1, x: 0, y: 0 }; // x and y: the picture's corner, as shares of the stage

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const currentRun = () => runs[byId("run").value];
const imageOf = (run) => run.images.find((image) => image.stem === stem);
const format = (image, metric) => image.scores[metric.name]?.toFixed(metric.digits) ?? "–";

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function fill(select, choices) {
  select.replaceChildren(...choices.map(([value, label]) => new Option(label, value)));
}

function listImages() {
  const metric = metrics[byId("order").value];
  const goodness = (image) => {
    const value = image.scores[metric?.name];
    return value == null ? -Number.MAX_VALUE : metric.higher ? value : -value;
  };
  const images = [...currentRun().images].sort((a, b) => goodness(a) - goodness(b));
  byId("thumbnails").replaceChildren(
    ...images.map((image) =>
      element(
        "button",
        { value: image.stem, title: image.stem, onclick: () => select(image.stem) },
        element("img", { src: pictures[image.output], alt: "" }),
        element("span", {}, image.stem),
        element("b", {}, metric ? format(image, metric) : ""),
      ),
    ),
  );
  select(imageOf(currentRun()) ? stem : images[0].stem);
}

function select(chosen) {
  if (chosen !== stem) view = { zoom: 1, x: 0, y: 0 };
  stem = chosen;
  const image = imageOf(currentRun());
  byId("stem").textContent = stem;
  for (const button of byId("thumbnails").children) button.setAttribute("aria-current", button.value === stem);
  byId("image-scores").replaceChildren(
    ...metrics.map((metric) => element("span", {}, `${metric.label} `, element("b", {}, format(image, metric)))),
  );
  ["left", "run", "right"].forEach((id, place) => {
    const { value, selectedOptions } = byId(id);
    const picture = runs[value] ? imageOf(runs[value])?.output : image[value];
    panes[place].hidden = picture === undefined;
    if (picture !== undefined) panes[place].firstChild.src = pictures[picture];
    panes[place].lastChild.textContent = selectedOptions[0].text;
  });
  shown = panes.filter((pane) => !pane.hidden);
  if (cuts.length !== shown.length - 1) cuts = [[], [0.5], [0.25, 0.75]][shown.length - 1];
  draw();
}

function draw() {
  view.x = clamp(view.x, 1 - view.zoom, 0);
  view.y = clamp(view.y, 1 - view.zoom, 0);
  const edges = [0, ...cuts, 1].map((share) => 100 * share);
  shown.forEach((pane, place) => {
    pane.style.clipPath = `inset(0 ${100 - edges[place + 1]}% 0 ${edges[place]}%)`;
    pane.firstChild.style.transform = `translate(${100 * view.x}%, ${100 * view.y}%) scale(${view.zoom})`;
    pane.lastChild.style.left = `${edges[place]}%`;
  });
  dividers.forEach((divider, place) => {
    divider.hidden = place >= cuts.length;
    divider.style.left = `${edges[place + 1]}%`;
    divider.setAttribute("aria-valuenow", Math.round(edges[place + 1] ?? 100));
  });
  stage.classList.toggle("zoomed", view.zoom > 1);
  byId("zoom-reset").textContent = view.zoom > 1 ? `${+view.zoom.toFixed(1)}×` : "Fit";
}

// A divider pushes the other along, so either can sweep the whole picture.
function moveCut(place, share) {
  const at = clamp(share, 0, 1);
  cuts = cuts.map((cut, other) => (other < place ? Math.min(cut, at) : other > place ? Math.max(cut, at) : at));
  draw();
}

function zoomBy(factor, centre = { x: 0.5, y: 0.5 }) {
  const zoom = clamp(view.zoom * factor, 1, MOST_ZOOM);
  const keep = (axis) => centre[axis] - ((centre[axis] - view[axis]) * zoom) / view.zoom;
  view = { zoom, x: keep("x"), y: keep("y") };
  draw();
}

function pointOf(event) {
  const box = stage.getBoundingClientRect();
  return { x: (event.clientX - box.left) / box.width, y: (event.clientY - box.top) / box.height };
}

stage.onpointerdown = (down) => {
  if (down.button !== 0) return;
  let last = pointOf(down);
  let place = dividers.indexOf(down.target);
  if (place < 0 && view.zoom === 1 && cuts.length) place = last.x > (cuts[0] + cuts.at(-1)) / 2 ? cuts.length - 1 : 0;
  stage.setPointerCapture(down.pointerId);
  stage.onpointermove = (move) => {
    const point = pointOf(move);
    if (place >= 0) return moveCut(place, point.x);
    view.x += point.x - last.x;
    view.y += point.y - last.y;
    last = point;
    draw();
  };
};
stage.onpointerup = stage.onpointercancel = () => (stage.onpointermove = null);
stage.ondblclick = (event) => zoomBy(view.zoom > 1 ? 0 : 4, pointOf(event));
stage.onwheel = (event) => {
  if (!event.ctrlKey && !event.metaKey) return; // a plain wheel scrolls the page; a trackpad's pinch comes with Ctrl
  event.preventDefault();
  zoomBy(Math.exp(-clamp(event.deltaY, -30, 30) / 100), pointOf(event));
};
byId("zoom-in").onclick = () => zoomBy(2);
byId("zoom-out").onclick = () => zoomBy(0.5);
byId("zoom-reset").onclick = () => zoomBy(0);

document.onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step || event.altKey || event.metaKey || event.target.tagName === "SELECT") return;
  event.preventDefault();
  const place = dividers.indexOf(event.target);
  if (place >= 0) return moveCut(place, cuts[place] + step / 50);
  const buttons = [...byId("thumbnails").children];
  const next = buttons[buttons.findIndex((button) => button.value === stem) + step];
  if (!next) return;
  select(next.value);
  byId("thumbnails").scrollTop = next.offsetTop - byId("thumbnails").clientHeight / 3;
};

panes[1].firstChild.onload = ({ target }) => stage.style.setProperty("--shape", target.naturalWidth / target.naturalHeight);

const runChoices = runs.map((run, place) => [place, run.name]);
const roles = [["input", "Input"], ["reference", "Reference"]].filter(([role]) =>
  runs.some((run) => run.images.some((image) => role in image)),
);
for (const [id, role] of [["left", "input"], ["right", "reference"]]) {
  fill(byId(id), [...roles, ...(runs.length > 1 ? runChoices : []), ["none", "Nothing"]]);
  byId(id).value = roles.some(([known]) => known === role) ? role : "none";
  byId(id).onchange = () => select(stem);
}
fill(byId("run"), runChoices);
fill(byId("order"), metrics.map((metric, place) => [place, metric.label]));
byId("run").onchange = listImages;
byId("order").onchange = () => {
  stem = null;
  listImages();
};
listImages();
