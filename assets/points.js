// The Operating points page: downloads, the table's rows, and the editor's grey values.
(() => {
  const TABLE = "points-table";
  const table = () => dash_ag_grid.getApiAsync(TABLE);
  const chosenId = () => new URLSearchParams(location.search).get("point");

  // Shows a notice and, if it names one, a batch. The user may have left the page by now.
  function tell(event) {
    const place = document.querySelector("#points-notice, #similar-notice");
    if (place) {
      dash_clientside.set_props(place.id.replace("notice", "event"), { data: { ...event, at: Date.now() } });
    }
  }

  async function attempt(doing, work) {
    tell({ kind: "busy", text: `${doing}…` });
    try {
      tell(await work());
    } catch (error) {
      tell({ kind: "error", text: `${doing} failed: ${error.message}` });
    }
  }

  async function ask(url, options) {
    const response = await fetch(url, options);
    if (!response.ok) throw new Error(await failureOf(response));
    return response;
  }

  function download(url) {
    attempt("Preparing the file", async () => {
      const response = await ask(url);
      const name = response.headers.get("X-File-Name");
      if (!name) return response.json();
      const href = URL.createObjectURL(await response.blob());
      Object.assign(document.createElement("a"), { href, download: decodeURIComponent(name) }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
      return {};
    });
  }

  async function toggleVerdict(word) {
    const api = await table();
    const { verdict, ...others } = api.getFilterModel();
    const only = { verdict: { filterType: "text", type: "equals", filter: word } };
    api.setFilterModel(verdict?.filter === word ? others : { ...others, ...only });
  }

  // Selects a point without adding to the browser's history.
  function choose(id) {
    if (id === (chosenId() ?? "base")) return;
    const url = new URL(location);
    url.searchParams.set("point", id);
    history.replaceState(history.state, "", url);
    dispatchEvent(new PopStateEvent("popstate"));
  }

  document.addEventListener("click", async ({ target }) => {
    const action = target.closest(".sw-points button, .sw-notice button")?.dataset ?? {};
    if ("download" in action) download(action.download);
    if ("verdict" in action) toggleVerdict(action.verdict);
    if ("unfilter" in action) (await table()).setFilterModel(null);
    if ("dismiss" in action) tell({});
  });

  // Selects the row's point, or from the row's Explain cell opens its explanation.
  function openRow({ data, event }) {
    if (!data) return;
    if (!event.target.closest(".sw-explain-link")) return choose(data.id);
    const query = new URLSearchParams(location.search);
    query.set("point", data.id);
    dash_clientside.set_props("url", { href: `/explain?${query}` });
  }

  window.dashAgGridFunctions = {
    ...window.dashAgGridFunctions,
    signed: (value) => (value == null ? "" : value < 0 ? `−${-value}` : `+${value}`),
    isChosen: (row) => Boolean(row) && row.id === chosenId(),
    chooseRow: openRow,
    chooseRowByKey: (params) => params.event.key === "Enter" && openRow(params),
  };

  window.dash_clientside = {
    ...window.dash_clientside,
    points: {
      // Answers the grid's own request object, so that a late reply can never fill another sort's rows.
      loadRows(request) {
        if (!request) return;
        const { startRow, endRow, sortModel, filterModel, context } = request;
        const body = JSON.stringify({ startRow, endRow, sortModel, filterModel });
        ask(context.url, { method: "POST", body, headers: { "Content-Type": "application/json" } })
          .then((response) => response.json())
          .then(({ rows = [], count = 0 }) => {
            if (request.api.isDestroyed()) return;
            request.successCallback(rows, count);
            const panel = document.querySelector(".sw-batch");
            panel.classList.toggle("filtered", Object.keys(filterModel).length > 0);
            panel.classList.toggle("no-rows", count === 0);
            panel.querySelector("#points-unfilter").dataset.count = count.toLocaleString("en");
            for (const chip of panel.querySelectorAll(".sw-count")) {
              chip.ariaPressed = chip.dataset.verdict === filterModel.verdict?.filter;
            }
          })
          .catch(() => request.failCallback());
      },
      refreshRows(seen) {
        if (seen) table().then((api) => api.refreshInfiniteCache(), () => {});
      },
      markChosen() {
        table().then((api) => api.forEachNode((row) => row.data && row.setData(row.data)), () => {});
      },
      showEdit(result) {
        if (!result) return dash_clientside.no_update;
        for (const box of document.querySelectorAll(".sw-form input[name]")) {
          box.placeholder = result.values[box.name] ?? "";
        }
        choose(result.id);
        return { id: result.id, start: result.start };
      },
    },
  };
})();
