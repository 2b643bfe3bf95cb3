// The fault study in the browser: pacing simulations while the slider moves, and replaying the swing.
(() => {
  const PACE_MS = 150;
  const LONG_RUN_S = 6; // a longer one starts in real time
  const SPEEDS = [[0.25, "¼ speed"], [1, "Real time"]];
  const byId = (id) => document.getElementById(id);

  let frames = null;
  let now_s = 0;
  let playing = false;
  let speed = 0;
  let timer = null;
  let latest = null;

  function draw() {
    const diagram = byId("fault-diagram");
    if (!diagram || !frames) return;
    const { time_s, angle_deg, pe_mw, vm_pu } = frames;
    const next = Math.max(1, time_s.findIndex((time) => time >= now_s));
    const share = (now_s - time_s[next - 1]) / (time_s[next] - time_s[next - 1]);
    const at = (table, column) => table[next - 1][column] * (1 - share) + table[next][column] * share;

    for (const unit of diagram.querySelectorAll(".unit:not(.out)")) {
      if (angle_deg[0][unit.dataset.unit] === null) {
        // A wind farm has no rotor angle.
        unit.querySelector(".output").textContent = `${Math.round(at(pe_mw, unit.dataset.unit))} MW`;
        continue;
      }
      const angle = at(angle_deg, unit.dataset.unit);
      unit.style.setProperty("--ink", frames.unit_colours[unit.dataset.unit] ?? "");
      unit.querySelector(".needle").setAttribute("transform", `rotate(${angle})`);
      unit.querySelector(".output").textContent = `${Math.round(angle)}°`.replace("-", "−");
    }
    for (const bus of diagram.querySelectorAll(".bus:not(.out)")) {
      const sag_pu = frames.low_voltage_pu - at(vm_pu, bus.dataset.bus);
      bus.querySelector(".sag").style.opacity = sag_pu > 0 ? 0.25 + 0.6 * sag_pu : 0;
    }
    const cleared = now_s > frames.cleared_at_s;
    const burning = now_s > frames.fault_at_s && !cleared;
    diagram.querySelector(".fault")?.classList.toggle("burning", burning);
    diagram.querySelector(`[data-branch="${frames.opened_branch}"]`)?.classList.toggle("opened", cleared);

    byId("replay-time").textContent = `${now_s.toFixed(2)} s · ${burning ? "fault on" : cleared ? "cleared" : "before"}`;
    byId("replay-scrub").value = now_s;
    byId("replay-play").firstChild.className = `bi bi-${playing ? "pause" : "play"}-fill`;
    byId("replay-speed").textContent = SPEEDS[speed][1];
    drawCursor();
  }

  function drawCursor() {
    const layout = byId("fault-curves").querySelector(".js-plotly-plot")?.layout;
    if (!layout?.xaxis?.range || !layout.margin) return;
    const [from_s, to_s] = layout.xaxis.range;
    const { l, r, t, b } = layout.margin;
    const share = (now_s - from_s) / (to_s - from_s);
    Object.assign(byId("replay-cursor").style, {
      display: share > 0 && share <= 1 ? "block" : "none",
      left: `calc(${l}px + (100% - ${l + r}px) * ${share})`,
      top: `${t}px`,
      bottom: `${b}px`,
    });
  }

  function play() {
    const token = (playing = {});
    if (now_s >= frames.time_s.at(-1)) now_s = 0;
    let last_ms = null;
    requestAnimationFrame(function advance(time_ms) {
      if (playing !== token) return;
      const end_s = frames.time_s.at(-1);
      now_s = Math.min(end_s, now_s + (SPEEDS[speed][0] * (time_ms - (last_ms ?? time_ms))) / 1000);
      last_ms = time_ms;
      if (now_s === end_s || !byId("fault-diagram")) playing = false;
      draw();
      requestAnimationFrame(advance);
    });
  }

  document.addEventListener("click", (event) => {
    if (!frames || !byId("replay-scrub")) return;
    if (event.target.closest("#replay-play")) playing ? (playing = false) : play();
    else if (event.target.closest("#replay-speed")) speed = (speed + 1) % SPEEDS.length;
    draw();
  });
  document.addEventListener("diagram-filled", draw);
  document.addEventListener("input", (event) => {
    if (event.target.id !== "replay-scrub") return;
    playing = false;
    now_s = Math.min(Number(event.target.value), frames.time_s.at(-1));
    draw();
  });

  window.dash_clientside = {
    ...window.dash_clientside,
    replay: {
      request(clearing_ms, span_s, chosen) {
        if (typeof clearing_ms !== "number") return dash_clientside.no_update;
        latest = { ...chosen, clearing_ms: Math.round(clearing_ms), span_s };
        const triggers = dash_clientside.callback_context.triggered.map((trigger) => trigger.prop_id);
        if (triggers.length !== 1 || !/^fault-(clearing|span)\./.test(triggers[0])) {
          clearTimeout(timer);
          timer = null;
          return latest;
        }
        const address = location.href;
        timer ??= setTimeout(() => {
          timer = null;
          if (location.href !== address) return;
          history.replaceState(null, "", `${latest.href}&clearing_ms=${latest.clearing_ms}&span_s=${latest.span_s}`);
          dash_clientside.set_props("fault-run", { data: latest });
        }, PACE_MS);
        return dash_clientside.no_update;
      },
      load(loaded) {
        frames = loaded;
        playing = false;
        now_s = 0;
        if (!frames) return;
        speed = frames.time_s.at(-1) > LONG_RUN_S ? 1 : 0;
        requestAnimationFrame(() => {
          const track = byId("replay-track");
          if (!track) return;
          const scrub = Object.assign(document.createElement("input"), {
            id: "replay-scrub", type: "range", min: 0, max: frames.time_s.at(-1), step: 0.01, ariaLabel: "Replay time",
          });
          track.replaceChildren(scrub);
          draw();
        });
      },
    },
  };
})();
