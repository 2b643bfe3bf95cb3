// Mounts the one-line diagram, and follows its links without reloading the page.
window.dash_clientside = {
  ...window.dash_clientside,
  diagram: {
    mount(svg, id) {
      // Dash may call before the element is in the document.
      requestAnimationFrame(() => {
        const holder = document.getElementById(JSON.stringify(id));
        if (holder) holder.innerHTML = svg;
      });
      return "sw-drawing";
    },
  },
};

document.addEventListener("click", (event) => {
  const link = event.target.closest(".sw-drawing a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  dash_clientside.set_props("url", { href: link.getAttribute("href") });
});
