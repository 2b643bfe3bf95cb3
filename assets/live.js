// Keeps the live parts of a page up to date, and says by this browser's own clock when they cannot be trusted.
// Parts are patched in place, outside React: that is cheap, and leaves scrolling, focus and typing alone.
(() => {
  const OVERVIEW_MS = 500; // between requests
  const ELSEWHERE_MS = 750;
  const HURRIED_MS = 150; // for a few requests, while a section is being assessed
  const LOST_MS = 5000; // with no answer
  const BEHIND_MS = 4500; // for the diagram and the ranking to follow the verdict
  const root = document.documentElement;
  const byId = (id) => document.getElementById(id);
  const setProps = (id, props) => dash_clientside.set_props(id, props);
  const goTo = (href) => setProps("url", { href });
  // One clock stops while the computer sleeps, and the other can be set back.
  const now = () => [Date.now(), performance.now()];
  const since = (then) => Math.max(...now().map((time, clock) => time - then[clock]));

  let shown; // what the router has put on the page
  let state = {};
  let heard = now(); // when the last answered request was sent
  let timer, request, reported;
  let hurried = 0;
  let trend = {};
  let caughtUp = now();

  function patch(old, next) {
    const [olds, nexts] = [[...old.childNodes], [...next.childNodes]];
    olds.slice(nexts.length).forEach((node) => node.remove());
    nexts.forEach((wanted, index) => {
      const node = olds[index];
      if (!node) return old.append(wanted);
      if (node.isEqualNode(wanted)) return;
      // A button must not come to mean another alarm under the pointer.
      if (node.nodeName !== wanted.nodeName || node.dataset?.key !== wanted.dataset?.key) return node.replaceWith(wanted);
      if (node.nodeType !== Node.ELEMENT_NODE) return void (node.nodeValue = wanted.nodeValue);
      const value = wanted.dataset.value;
      if (value !== undefined && value !== node.dataset.value && !node.matches(":active")) node.value = value;
      for (const name of node.getAttributeNames()) if (!wanted.hasAttribute(name)) node.removeAttribute(name);
      for (const { name, value } of wanted.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
      patch(node, wanted);
    });
  }

  function patchText(holder, html) {
    patch(holder, Object.assign(document.createElement("template"), { innerHTML: html }).content);
  }

  function fill(holder, part) {
    holder.version = part.v;
    holder.point = part.point;
    if (holder.dataset.part === "ranking") caughtUp = now();
    if (holder.dataset.part !== "diagram") return patchText(holder, part.html);
    // A diagram that zooms is mounted anew by its own script, which keeps the view.
    const component = part.component ? JSON.parse(part.component) : null;
    const drawing = holder.querySelector("svg:not([data-zoom])")?.parentNode;
    if (component && drawing) patchText(drawing, component.props.children[0].props.data);
    else setProps("live-diagram-whole", { data: component });
  }

  async function poll() {
    clearTimeout(timer);
    request?.abort();
    const own = (request = new AbortController());
    const holders = [...document.querySelectorAll("[data-part]")];
    const query = new URLSearchParams({ grid: shown?.grid_name ?? "", view: shown?.view ?? "" });
    for (const holder of holders) query.set(holder.dataset.part, holder.version ?? "");
    const sent = now();
    const patience = setTimeout(() => own.abort(), 2 * LOST_MS);
    try {
      const response = await fetch(`/_live?${query}`, { signal: own.signal });
      const answer = await response.json();
      // A server that is still starting has no parts, and vouches for nothing that is on display.
      if (!response.ok || request !== own || (!answer.parts && holders.some((holder) => holder.version))) return;
      for (const holder of holders) {
        const part = answer.parts?.[holder.dataset.part];
        if (part && holder.isConnected) fill(holder, part);
      }
      hurried = answer.waiting && answer.point === state.point ? hurried + 1 : 0;
      [state, heard] = [answer, sent];
      followStudy();
      followTrend();
    } catch {
      // `judge` says so once the silence has lasted.
    } finally {
      clearTimeout(patience);
      if (request === own) {
        judge();
        const hurries = hurried > 0 && hurried < 5 && since(heard) < LOST_MS;
        const pause = hurries ? HURRIED_MS : shown?.view ? OVERVIEW_MS : ELSEWHERE_MS;
        timer = setTimeout(poll, Math.max(pause - since(sent), 100));
      }
    }
  }

  function followStudy() {
    if (!shown || !state.grids) return;
    const news = `${state.grids} ${shown.fingerprint && state.fingerprint}`;
    if (news === `${shown.grids} ${shown.fingerprint}`) reported = null;
    else if (news !== reported) setProps("grids-changed", { data: `${(reported = news)} ${Date.now()}` });
  }

  // Plotly is dear, so a quick feed's trend is drawn only every few seconds.
  function followTrend() {
    if (!state.trend || !byId("live-trend")) return;
    if (state.trend !== trend.seen) {
      const quick = trend.seenAt && since(trend.seenAt) < 1700;
      Object.assign(trend, { seen: state.trend, seenAt: now(), gap: !quick ? 0 : state.source === "live" ? 10000 : 1500 });
    }
    const rested = !trend.drawnAt || since(trend.drawnAt) >= trend.gap || since(trend.seenAt) > 1700;
    if (trend.seen === trend.drawn || !rested || document.hidden) return;
    Object.assign(trend, { drawn: trend.seen, drawnAt: now() });
    setProps("live-trend-version", { data: trend.seen });
  }

  function span(seconds) {
    const units = [[86400, "days"], [3600, "h"], [60, "min"]];
    const [size, unit] = units.find(([size]) => seconds >= 2 * size) ?? [1, "s"];
    return `${Math.floor(seconds / size)} ${unit}`;
  }

  function write(element, text) {
    if (element && element.textContent !== text) element.textContent = text;
  }

  function mark(name, value) {
    if ((root.dataset[name] ?? "") !== value) root.dataset[name] = value;
  }

  function judge() {
    const silent = since(heard);
    const age = state.age_s == null ? null : state.age_s + silent / 1000;
    const lost = silent > LOST_MS;
    const stale = age !== null && age > state.stale_s;
    const trouble = lost ? "No contact with the server" : state.problem ? "Grid unavailable" : stale ? "Stale data" : "";
    const old = age === null ? "" : age < 3 ? "just now" : `${span(age)} old`;
    mark("feed", trouble && "doubt");
    write(byId("live-age"), [trouble, age === null && lost ? span(silent / 1000) : old].filter(Boolean).join(" · "));

    const replays = state.source === "replay";
    const doubted = Boolean(shown?.view && (lost || state.problem || (stale && !replays)));
    mark("overview", doubted ? "doubt" : "");
    if (doubted && byId("live-doubt")) {
      const last = state.word ? `The last verdict was “${state.word}”` : "There is no verdict";
      const detail = state.problem ?? `${last}, ${span(replays || age === null ? silent / 1000 : age)} ago.`;
      if (!byId("live-doubt").firstChild) {
        byId("live-doubt").innerHTML =
          '<span class="sw-verdict sw-uncertain large"></span><div><strong>The present state of the grid is not known.</strong><div></div></div>';
      }
      write(byId("live-doubt").firstChild, trouble);
      write(byId("live-doubt").lastChild.lastChild, detail);
    }
    if (byId("live-ranking")?.point === state.point) caughtUp = now();
    mark("details", state.word === "Invalid" || since(caughtUp) > BEHIND_MS ? "behind" : "");
    const warning = trouble || state.ringing;
    const title = `${warning ? `(${warning}) ` : ""}${shown ? `${shown.title} · ` : ""}Swingwatch`;
    if (document.title !== title) document.title = title;
  }

  const api = (path, grid = shown.grid_name) => `/api/grids/${encodeURIComponent(grid)}/${path}`;

  async function call(control, method, url, data) {
    control.disabled = true;
    try {
      const headers = { "Content-Type": "application/json" };
      const response = await fetch(url, { method, headers, body: data && JSON.stringify(data) });
      if (response.ok) return response;
      const reply = await response.json().catch(() => ({}));
      refuse(reply.error ?? reply.text ?? `The server answered ${response.status}.`);
    } catch {
      refuse("The server does not answer. Nothing was done.");
    } finally {
      control.disabled = false;
      poll();
    }
  }

  function refuse(text) {
    byId("live-refusal")?.remove();
    const note = Object.assign(document.createElement("div"), { id: "live-refusal", role: "alert", textContent: text });
    note.className = "sw-notice error";
    note.onclick = () => note.remove();
    document.body.append(note);
    setTimeout(() => note.remove(), 12000);
  }

  async function download(button, query) {
    button.classList.add("sw-busy");
    const response = await call(button, "GET", api(`report?${new URLSearchParams(query)}`));
    button.classList.remove("sw-busy");
    if (!response) return;
    const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  }

  function freeze(more) {
    if (!state.point) return refuse("There is no section yet.");
    goTo(`/?${new URLSearchParams({ grid: shown.grid_name, point: state.point, ...more })}`);
  }

  const open = (id) => () => {
    setProps(id, { is_open: true });
    setTimeout(poll, 50);
  };
  const steer = (change) => (control) => call(control, "PATCH", api("replay"), change(control.value));
  const clicks = {
    alarms: open("alarm-drawer"),
    feed: open("feed-drawer"),
    report: open("report-drawer"),
    freeze: () => freeze(),
    advice: () => freeze({ advice: 1 }),
    play: steer(() => ({ playing: true })),
    pause: steer(() => ({ playing: false })),
    dismiss: () => setProps("forecast-notice", { children: null }),
    "drop-forecast": (button) => call(button, "DELETE", api("forecast")),
    "point-report": (button) => download(button, { point: shown.point_id }),
    "period-report": (button) =>
      download(button, { since: byId("report-since").value, until: byId("report-until").value, history: state.history ?? "" }),
    async acknowledge(button) {
      const [note, { grid, source, alarm }] = [byId("alarm-note"), button.dataset];
      note.required = true;
      if (!note.reportValidity()) return;
      const data = { note: note.value, operator: byId("alarm-operator").value };
      const url = api(`alarms/${alarm}/acknowledge?source=${source}`, grid);
      if (await call(button, "POST", url, data)) setProps("alarm-note", { value: "" });
    },
  };
  const changes = {
    speed: steer((value) => ({ speed: Number(value) })),
    history: steer((history) => ({ history })),
    seek: steer((seconds) => ({ time: new Date(1000 * seconds).toISOString().slice(0, 19) })), // on the grid's clock
  };

  document.addEventListener("change", ({ target }) => changes[target.dataset.do]?.(target));
  document.addEventListener("click", (event) => {
    const control = event.target.closest("[data-do]");
    clicks[control?.dataset.do]?.(control);
    const link = event.target.closest("[data-part]:not([data-part=diagram]) :is(a, tbody tr)");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (link.closest("#live-alarms")) setProps("alarm-drawer", { is_open: false });
    goTo(frozen(link.querySelector("a") ?? link));
  });

  // A link in the banner, the diagram or the ranking leads to the very section that its part shows.
  function frozen(link) {
    const holder = link.closest("#live-banner, #live-diagram, #live-ranking");
    const [href, point] = [link.getAttribute("href"), holder && (holder.point ?? state.point)];
    return point ? href.replace(/point=[^&]*/, `point=${point}`) : href;
  }
  for (const type of ["click", "auxclick"]) {
    const pin = ({ target }) => {
      const link = target.closest?.("#live-diagram a, #live-ranking a, #live-banner a");
      link?.setAttribute("href", frozen(link));
    };
    document.addEventListener(type, pin, true);
  }

  document.addEventListener("visibilitychange", () => {
    judge();
    if (!document.hidden && shown !== undefined) poll();
  });
  setInterval(() => shown !== undefined && judge(), 1000);

  window.dash_clientside = {
    ...window.dash_clientside,
    live: {
      mount: (component) => component,
      follow(next) {
        if (next?.grid_name !== shown?.grid_name || next?.view !== shown?.view || shown === undefined) {
          [state, trend] = [{}, {}];
          if (shown === undefined) heard = now();
        }
        shown = next ?? null;
        clearTimeout(timer);
        timer = setTimeout(poll);
      },
    },
  };
})();
