// The tour's step changes here at once, by button or by key; the server then opens its page.
(() => {
  const KEYS = { ArrowRight: "next", PageDown: "next", ArrowLeft: "back", PageUp: "back", Escape: "end" };
  const HAS_OWN_KEYS = "input, select, textarea, [role=slider], [role=grid], [role=treegrid], .dash-dropdown";
  const button = (name) => document.getElementById(`tour-${name}`);

  // Before any widget has seen the key, so that the Escape that closes a drawer does not end the tour too.
  function onKey(event) {
    const plain = !(event.altKey || event.ctrlKey || event.metaKey || event.shiftKey);
    if (!plain || !KEYS[event.key] || !document.querySelector("#tour:not([hidden])")) return;
    if (event.target.closest(HAS_OWN_KEYS) || document.querySelector("[role=dialog].show, .dash-dropdown-content")) return;
    event.preventDefault();
    button(KEYS[event.key]).click();
  }
  document.addEventListener("keydown", onKey, true);

  window.dash_clientside = {
    ...window.dash_clientside,
    tour: {
      move(_start, _back, _next, _end, step, script) {
        const { no_update, callback_context } = dash_clientside;
        const pressed = callback_context.triggered_id;
        const to = { "tour-start": 0, "tour-back": step - 1, "tour-next": step + 1 }[pressed];
        if (!script[to]) {
          button("start").focus();
          return [null, no_update, null];
        }
        if (to === 0) setTimeout(() => button("next").focus(), 100); // the bar has to be shown first
        return [to, { step: to, at: Date.now() }, pressed === "tour-start" ? null : no_update];
      },
      show(step, script) {
        const { title, words } = script[step] ?? {};
        const next = step === script.length - 1 ? "Finish" : "Next";
        return [!title, !step, `Tour, ${step + 1} of ${script.length}`, title ?? "", words ?? "", next];
      },
    },
  };
})();
