// Mounts the one-line diagram, zooms and pans a large one, and follows its links without reloading the page.
(() => {
  const NEAREST = 1.6; // pixels to a unit of the drawing
  const READABLE = 0.55; // below this, readings are left out
  const DETAILED = 0.3; // from here on, a sketch is filled in
  const SETTLE_MS = 120;
  const views = new Map(); // by diagram and grid, so that a view outlives a redraw
  const resized = new ResizeObserver((entries) =>
    entries.forEach(({ target }) => (target.isConnected ? show(target) : resized.unobserve(target))),
  );
  const zoomable = (target) => target.closest?.(".sw-diagram")?.querySelector("svg[data-zoom]");
  const nameOf = (svg) => svg.closest(".sw-diagram").id;

  function viewOf(svg) {
    const key = `${nameOf(svg)} ${svg.dataset.zoom}`;
    const [width, height] = svg.dataset.zoom.split(" ").slice(-2).map(Number);
    if (!views.has(key)) views.set(key, { width, height, x: width / 2, y: height / 2, zoom: 1 });
    return views.get(key);
  }

  function show(svg) {
    const view = viewOf(svg);
    const { width, height } = svg.getBoundingClientRect();
    if (!width || !height) return;
    const whole = Math.min(width / view.width, height / view.height);
    view.most = Math.max(NEAREST / whole, 1);
    view.scale = whole * view.zoom;
    const [w, h] = [width / view.scale, height / view.scale];
    const within = (at, seen, size) => (seen >= size ? size / 2 : Math.min(Math.max(at, seen / 2), size - seen / 2));
    view.x = within(view.x, w, view.width);
    view.y = within(view.y, h, view.height);
    svg.setAttribute("viewBox", [view.x - w / 2, view.y - h / 2, w, h].join(" "));
    svg.style.setProperty("--pixel", 1 / view.scale);
    svg.classList.toggle("far", view.scale < READABLE);
    if (!svg.dataset.sketch) return;

    const around = (share) => [view.x - w * share, view.y - h * share, view.x + w * share, view.y + h * share];
    const covers = (box) => around(0.5).every((edge, k) => (k < 2 ? edge >= box[k] : edge <= box[k]));
    const filled = svg.filled && covers(svg.filled);
    svg.classList.toggle("filled", Boolean(filled) && view.scale >= DETAILED);
    clearTimeout(view.timer);
    if (filled || view.scale < DETAILED) return;
    const data = { key: svg.dataset.sketch, box: around(0.8) };
    const ask = () => svg.isConnected && dash_clientside.set_props({ "diagram-wanted": nameOf(svg) }, { data });
    view.timer = setTimeout(ask, svg.filled ? SETTLE_MS : 0);
    svg.filled ??= [0, 0, 0, 0];
  }

  function zoom(svg, factor, event) {
    const view = viewOf(svg);
    const before = view.zoom;
    view.zoom = Math.min(Math.max(before * factor, 1), view.most);
    if (event) {
      const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
      view.x = at.x + ((view.x - at.x) * before) / view.zoom;
      view.y = at.y + ((view.y - at.y) * before) / view.zoom;
    }
    show(svg);
  }

  window.dash_clientside = {
    ...window.dash_clientside,
    diagram: {
      mount(text, id) {
        // Dash may call before the element is in the document.
        requestAnimationFrame(() => {
          const holder = document.getElementById(JSON.stringify(id));
          if (!holder) return;
          holder.innerHTML = text;
          const svg = zoomable(holder);
          if (svg) resized.observe(svg);
        });
        return "sw-drawing";
      },
      fill(details, id) {
        const svg = document.getElementById(JSON.stringify(id))?.querySelector("svg");
        if (details && details.key === svg?.dataset.sketch) {
          svg.querySelector(".details").innerHTML = details.svg;
          svg.filled = details.box;
          show(svg);
          svg.dispatchEvent(new Event("diagram-filled", { bubbles: true }));
        }
        return dash_clientside.no_update;
      },
    },
  };

  document.addEventListener("keydown", ({ key, target }) => {
    if (key !== "Enter" || !target.matches(".sw-zoom input")) return;
    const svg = zoomable(target);
    const found = svg.dataset.buses.split(" ").find((entry) => entry.startsWith(`${target.value.trim()},`));
    target.setCustomValidity(found ? "" : "The grid has no such bus.");
    if (!found) return target.reportValidity();
    const view = viewOf(svg);
    [, view.x, view.y] = found.split(",").map(Number);
    zoom(svg, 1 / view.scale);
  });

  let drag = null;
  document.addEventListener("pointerdown", (event) => {
    const svg = event.button === 0 && event.target.closest(".sw-drawing") && zoomable(event.target);
    drag = svg ? { name: nameOf(svg), x: event.clientX, y: event.clientY, moved: false } : null;
  });
  document.addEventListener("pointermove", (event) => {
    const svg = drag && event.buttons === 1 && zoomable(document.getElementById(drag.name) ?? document);
    if (!svg) return;
    const [dx, dy] = [event.clientX - drag.x, event.clientY - drag.y];
    if (!drag.moved && Math.hypot(dx, dy) < 4) return;
    Object.assign(drag, { x: event.clientX, y: event.clientY, moved: true });
    const view = viewOf(svg);
    view.x -= dx / view.scale;
    view.y -= dy / view.scale;
    show(svg);
  });
  document.addEventListener("dragstart", (event) => zoomable(event.target) && event.preventDefault());
  document.addEventListener(
    "wheel",
    (event) => {
      const svg = zoomable(event.target);
      if (!svg) return;
      event.preventDefault();
      zoom(svg, Math.exp(-event.deltaY * (event.deltaMode ? 0.08 : 0.003)), event);
    },
    { passive: false },
  );

  document.addEventListener("click", (event) => {
    const button = event.target.closest(".sw-zoom button");
    if (button) return zoom(zoomable(button), { in: 2, out: 0.5, fit: 0 }[button.value]);
    const link = event.target.closest(".sw-drawing a");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (!(drag?.moved && event.detail)) dash_clientside.set_props("url", { href: link.getAttribute("href") });
  });
})();
