// The theme, and hiding results that belong to a point no longer selected.
(() => {
  const root = document.documentElement;
  const prefersDark = matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.bsTheme = localStorage.getItem("theme") ?? (prefersDark ? "dark" : "light");

  const staleRule = document.head.appendChild(document.createElement("style"));

  window.dash_clientside = {
    ...window.dash_clientside,
    shell: {
      switchTheme() {
        root.dataset.bsTheme = root.dataset.bsTheme === "dark" ? "light" : "dark";
        localStorage.setItem("theme", root.dataset.bsTheme);
      },
      show(shown) {
        dash_clientside.live.follow(shown);
        if (!shown) return;
        const key = CSS.escape(`${shown.grid_name}/${shown.point_id}`);
        staleRule.textContent = `.sw-result:not([data-point="${key}"]) { --result: hidden; --waiting: grid }`;
      },
    },
  };
})();
