// Draws the scene that holds the selected node, and moves the camera over it. The layout comes with the data.

const graph = (() => {
  const [canvas, surface] = [byId("canvas"), byId("scene")];
  const [WIDTH, HEIGHT] = run.nodeSize;
  const [MARGIN, TOOLS] = [24, 48];
  // Below this, a first view is too small to read.
  const LEGIBLE = 0.72;
  const camera = { x: 0, y: 0, scale: 1 };
  let [scene, layout, boxes, edges] = [null, null, new Map(), []];
  let [selected, focus] = [null, "history"];

  const FOCUSES = {
    history: historyOf,
    effects: effectsOf,
    members: (node) => new Set(membersOf(node)),
    independent(node) {
      const related = new Set([node, ...historyOf(node), ...effectsOf(node)]);
      return new Set([...boxes.keys()].filter((other) => !related.has(other)));
    },
  };

  function aim(x, y, scale) {
    Object.assign(camera, { x, y, scale });
    surface.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
  }

  function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
    const ratio = clamp(camera.scale * factor, 0.05, 2.5) / camera.scale;
    aim(x - (x - camera.x) * ratio, y - (y - camera.y) * ratio, camera.scale * ratio);
  }

  function fit(leastScale) {
    if (!layout) return;
    const [width, height] = [canvas.clientWidth - 2 * MARGIN, canvas.clientHeight - 2 * TOOLS];
    const [fullWidth, fullHeight] = turned(layout.extent);
    const scale = clamp(Math.min(width / fullWidth, height / fullHeight), leastScale, 1.1);
    aim(MARGIN + (width - fullWidth * scale) / 2, TOOLS + (height - fullHeight * scale) / 2, scale);
  }

  function reveal(box) {
    const { x, y, scale } = camera;
    const [left, top] = [box.offsetLeft * scale, box.offsetTop * scale];
    aim(
      clamp(x, MARGIN - left, canvas.clientWidth - MARGIN - WIDTH * scale - left),
      clamp(y, TOOLS - top, canvas.clientHeight - TOOLS - HEIGHT * scale - top),
      scale,
    );
  }

  // A layout's places are those of a graph that goes down.
  const turned = ([x, y]) => (layout.isAcross ? [y, x] : [x, y]);

  // Leaves the bottom of one box and enters the top of the other, through the lanes between.
  function curve(start, lanes, end) {
    const [width, height] = turned([WIDTH, HEIGHT]);
    const port = ([x], [towards]) => x + width / 2 + clamp((towards - x - width / 2) / 6, -width / 3, width / 3);
    const centre = ([x]) => [x + width / 2];
    const first = [port(start, lanes[0] ?? centre(end)), start[1] + height];
    const last = [port(end, lanes.at(-1) ?? centre(start)), end[1] - 1];
    const crossings = lanes.flatMap(([x, y]) => [-1, 1].map((side) => [x, y + (side * height) / 2]));
    const points = [first, ...crossings, [last[0], last[1] - 5]];
    const bends = points.slice(1).map(([x, y], at) => {
      const [fromX, middle] = [points[at][0], (points[at][1] + y) / 2];
      return `C${turned([fromX, middle])} ${turned([x, middle])} ${turned([x, y])}`;
    });
    return `M${turned(first)}${bends.join("")}L${turned(last)}${arrowHead(turned(points.at(-1)), turned(last))}`;
  }

  function box(node, [x, y]) {
    const isBeyond = run.scenes[node.scene] !== scene;
    const attributes = {
      class: classes("node", node.kind.isRow && "row", node.isViolation && "bad", isBeyond && "beyond"),
      href: linkTo(node),
      draggable: "false",
      title: isBeyond ? "The graph goes on from here" : node.time,
      style: `left: ${x}px; top: ${y}px; width: ${WIDTH}px; height: ${HEIGHT}px; ${hue(node.process)}`,
    };
    return html("a", attributes, heading(node), valuesLine(node));
  }

  function draw() {
    layout = run.layouts[scene.layout];
    const shown = scene.nodes.map((index) => nodes[index]);
    boxes = new Map(shown.map((node, place) => [node, box(node, turned(layout.corners[place]))]));
    edges = layout.edges.map(({ from, to, lanes }) => ({
      ends: [shown[from], shown[to]],
      path: svg("path", { class: "edge", d: curve(layout.corners[from], lanes, layout.corners[to]) }),
    }));
    refill(surface, svg("svg", {}, edges.map((edge) => edge.path)), [...boxes.values()]);
    const key = (process) =>
      html("span", { style: hue(process) }, html("span", { class: "dot" }), html("span", { class: "clip" }, processes[process].name));
    refill(byId("legend"), [...new Set(shown.map((node) => node.process))].sort((a, b) => a - b).map(key));
    fit(LEGIBLE);
  }

  function highlight() {
    for (const button of byId("focus").children) button.setAttribute("aria-pressed", button.dataset.focus === focus);
    if (!selected) return;
    const lit = FOCUSES[focus](selected);
    for (const [node, element] of boxes) {
      element.classList.toggle("lit", lit.has(node));
      setCurrent(element, node === selected);
    }
    for (const { ends, path } of edges) path.classList.toggle("lit", ends.every((end) => end === selected || lit.has(end)));
  }

  function show(node) {
    selected = node;
    if (run.scenes[node.scene] !== scene) {
      scene = run.scenes[node.scene];
      draw();
    }
    highlight();
    reveal(boxes.get(node));
  }

  for (const button of byId("focus").children) {
    button.addEventListener("click", () => {
      focus = button.dataset.focus;
      highlight();
    });
  }
  byId("zoom-in").addEventListener("click", () => zoom(1.25));
  byId("zoom-out").addEventListener("click", () => zoom(0.8));
  byId("zoom-fit").addEventListener("click", () => fit(0.05));
  surface.addEventListener("focusin", (event) => event.target.matches(":focus-visible") && reveal(event.target));
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const { left, top } = canvas.getBoundingClientRect();
    if (event.ctrlKey || event.metaKey) zoom(Math.exp(-event.deltaY / 300), event.clientX - left, event.clientY - top);
    else aim(camera.x - event.deltaX, camera.y - event.deltaY, camera.scale);
  });
  canvas.addEventListener("pointerdown", (event) => event.target.closest("a, button") || canvas.setPointerCapture(event.pointerId));
  canvas.addEventListener("pointermove", (event) => {
    if (canvas.hasPointerCapture(event.pointerId)) aim(camera.x + event.movementX, camera.y + event.movementY, camera.scale);
  });
  return { show };
})();
