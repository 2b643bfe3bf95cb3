// For the keyboard and screen readers: what Dash's own widgets offer no property for.
(() => {
  document.documentElement.lang = "en";

  const labelOf = (widget) => document.querySelector(`label[for="${widget.id}"]`) ?? widget.closest("label");
  const REPAIRS = {
    // A slider's handle and its number box take the name of the slider's label.
    ".dash-slider-container :is([role=slider], input):not([aria-label])"(part) {
      part.ariaLabel = labelOf(part.closest(".dash-slider-container"))?.textContent ?? null;
    },
    // This box is a dropdown's tab stop, so it must not be hidden.
    ".dash-dropdown-focus-target[aria-hidden]"(box) {
      box.ariaLabel = (labelOf(box.nextElementSibling) ?? box.nextElementSibling).textContent || "Choose";
      box.ariaHidden = null;
    },
    ".offcanvas:not([aria-label]), .modal:not([aria-label])"(dialog) {
      dialog.ariaLabel = dialog.querySelector(".offcanvas-header, .modal-header")?.textContent ?? null;
    },
    ":is(nav, .btn-group) > a.active:not([aria-current])": (link) => (link.ariaCurrent = "page"),
    "a[aria-current]:not(.active)": (link) => (link.ariaCurrent = null),
  };

  let due = false;
  function repair() {
    due = false;
    for (const [selector, mend] of Object.entries(REPAIRS)) document.querySelectorAll(selector).forEach(mend);
  }
  new MutationObserver(() => {
    if (!due) setTimeout(repair, 100);
    due = true;
  }).observe(document.body, { childList: true, subtree: true });

  // Following the link would put "#page" in the address, which holds the selection.
  document.addEventListener("click", (event) => {
    if (!event.target.closest(".sw-skip")) return;
    event.preventDefault();
    document.getElementById("page").focus();
  });

  window.dashAgGridFunctions = {
    ...window.dashAgGridFunctions,
    clickOnEnter: ({ event }) => event.key === "Enter" && event.target.click(),
  };
})();
