// The Feature space: which cases a lasso holds, and the figure joined from the map, the lasso and the ring.
window.dash_clientside = {
  ...window.dash_clientside,
  features: {
    lasso(selection, _clears, shown, before) {
      const { no_update, callback_context } = window.dash_clientside;
      const fired = (id) => callback_context.triggered.some((change) => change.prop_id.startsWith(`${id}.`));
      if (fired("features-clear") || (before && before.key !== shown?.key)) return null;
      // Plotly also reports an empty selection whenever it redraws.
      if (!fired("features-map") || !shown || !selection?.points.length) return no_update;
      return { key: shown.key, rows: selection.points.map((point) => point.customdata) };
    },
    join(map, lasso, mark, selected, shown) {
      if (!map) return { data: [], layout: { xaxis: { visible: false }, yaxis: { visible: false } } };
      const rows = lasso?.key === shown?.key && lasso && new Set(lasso.rows);
      const data = map.data.map((trace) => ({
        ...trace,
        selectedpoints: rows ? trace.customdata.flatMap((row, point) => (rows.has(row) ? [point] : [])) : null,
      }));
      const panels = Object.entries(map.layout.meta);
      const radius = panels.length > 2 ? 7 : 11;
      const shapes = panels.flatMap(([layer, n]) => {
        const place = mark?.key === shown?.key && mark?.point === selected.point_id && mark.places[layer];
        if (!place) return [];
        const ring = {
          type: "circle", xref: `x${n}`, yref: `y${n}`, xsizemode: "pixel", ysizemode: "pixel",
          xanchor: place[0], yanchor: place[1], x0: -radius, x1: radius, y0: -radius, y1: radius,
        };
        return [{ ...ring, line: { width: 7 } }, { ...ring, line: { width: 3 } }];
      });
      const layout = { ...structuredClone(map.layout), shapes, selections: [], selectionrevision: performance.now() };
      return { data, layout };
    },
  },
};
