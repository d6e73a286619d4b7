// The lead's view of one team. The agent computes the figures, in the same way as `handraise stats`.

import { request } from "../connection/gateway.js";
import { closeDialogUnlessListed, openActionDialog } from "../query/actions.js";
import { changed, isLoading, isUp, LEAD_VIEW, now, onChange, state } from "../state.js";
import { child, clearContent, element, find, renderList, setOptions, setText } from "../ui/dom.js";
import { formatDuration, names, teamChoices, timeLeft } from "../ui/format.js";
import { locale, t } from "../ui/language.js";
import { typedInLeadView } from "../ui/typed.js";
import { outcomeChart, timeChart, volumeChart } from "./charts.js";
import { download } from "./download.js";
import { renderGaps } from "./gaps.js";

/** @import { Board, Figures, Gaps, Measures, Quality, Reuse } from "../wire.js" */

const DAY_MS = 86_400_000;
const BOARD_REFRESH_MS = 3000;
const GAPS_REFRESH_MS = 15_000;
/** Statistics are refreshed seldom, because a long period is expensive for the agent to compute. */
const STATS_REFRESH_MS = 60_000;

/** @type {[title: string, figure: keyof Figures, format: (value: number | null) => string][]} */
const COLUMNS = [
  [t("Queries"), "queries", String],
  [t("Answered"), "answered", String],
  [t("Median"), "median_seconds", formatDuration],
  [t("90th percentile"), "p90_seconds", formatDuration],
  [t("Within target"), "within_target", (share) => (share === null ? "–" : `${Math.round(100 * share)}%`)],
  [t("Timeouts"), "timeouts", String],
  [t("Escalations"), "escalations", String],
];

const teamMenu = find(document, "#lead-team", HTMLSelectElement);
const periodMenu = find(document, "#period", HTMLSelectElement);

/** @type {{of: string, board?: Board, measures?: Measures, reuse?: Reuse, quality?: Quality, gaps?: Gaps, gapsAt?: number, openCountAtRefresh?: number, boardAt: number, measuresAt: number, problem: string}} */
let view = { of: "", boardAt: 0, measuresAt: 0, problem: "" };
let drawn = "";

export function mountLead() {
  teamMenu.onchange = periodMenu.onchange = changed;
  element("export").onclick = exportCsv;
  const titles = [t("Expert"), ...COLUMNS.map(([title]) => title)];
  element("columns").append(
    ...titles.map((textContent) =>
      Object.assign(document.createElement("th"), { textContent, scope: "col" }),
    ),
  );
  onChange(() => {
    element("lead").hidden = state.selected !== LEAD_VIEW;
    if (state.selected === LEAD_VIEW) render();
    else if (view.of) leave();
  });
}

function leave() {
  view = { of: "", boardAt: 0, measuresAt: 0, problem: "" };
  drawn = "";
  typedInLeadView.clear();
  clearContent(element("lead"));
  closeDialogUnlessListed([]);
}

function render() {
  const options = teamChoices("leads");
  setOptions(teamMenu, options, teamMenu.value || (options[0]?.[0] ?? ""));
  teamMenu.hidden = options.length < 2;
  const [agent, team] = teamMenu.value.split("/");
  refresh(agent, team);
  const idle =
    isLoading() || team
      ? t("Loading…")
      : t("You are not the lead of a team. Your operator can name you under `leads`.");
  setText(element("lead-title"), team ? t("The {team} team", { team }) : t("Your team"));
  setText(element("lead-note"), view.problem || (view.measures ? "" : idle));
  find(document, "#export", HTMLButtonElement).disabled = !view.measures;
  renderBoard(agent, view.board);
  if (view.board || !team) closeDialogUnlessListed(view.board?.rows ?? []);
  renderReuse(view.reuse);
  renderQuality(view.quality);
  const reload = () => {
    view.gapsAt = 0;
    changed();
  };
  renderGaps({ agent, team, reload }, view.gaps);
  const signature = JSON.stringify([view.measures, view.board?.target_seconds]);
  if (signature !== drawn) renderMeasures(view.measures, view.board?.target_seconds ?? null);
  drawn = signature;
}

/**
 * @param {string} agent
 * @param {string | undefined} team
 */
function refresh(agent, team) {
  const of = `${state.me} ${state.listings} ${teamMenu.value} ${periodMenu.value}`;
  if (of !== view.of) view = { of, boardAt: 0, measuresAt: 0, problem: "" };
  if (!team || !isUp(agent) || document.hidden) return;
  const own = view;
  /** @param {Promise<object>} news */
  const take = (news) =>
    news
      .catch(({ message }) => ({ problem: message }))
      .then((got) => Object.assign(own, { problem: "" }, got))
      .then(changed);
  if (Date.now() - own.boardAt > BOARD_REFRESH_MS) {
    own.boardAt = Date.now();
    take(request(agent, { type: "board", team }).then((board) => ({ board })));
  }
  const since = new Date(now() - Number(periodMenu.value) * DAY_MS).toISOString();
  if (Date.now() - (own.gapsAt ?? 0) > GAPS_REFRESH_MS) {
    own.gapsAt = Date.now();
    take(request(agent, { type: "gaps", team, since }).then((gaps) => ({ gaps })));
  }
  const open = own.board?.rows.length;
  own.openCountAtRefresh ??= open;
  if (
    Date.now() - own.measuresAt >
    (open === own.openCountAtRefresh ? STATS_REFRESH_MS : STATS_REFRESH_MS / 6)
  ) {
    Object.assign(own, { measuresAt: Date.now(), openCountAtRefresh: open });
    take(request(agent, { type: "measure", team, since }).then((measures) => ({ measures })));
    take(request(agent, { type: "reuse", team, since }).then((reuse) => ({ reuse })));
    take(request(agent, { type: "quality", team, since }).then((quality) => ({ quality })));
  }
}

/**
 * @param {string} id
 * @param {{key: string, text: string}[]} pairs
 */
function showPairs(id, pairs) {
  renderList(element(id), "pair", pairs, (node, { key, text }) => {
    setText(child(node, "dt"), key);
    setText(child(node, "dd"), text);
  });
}

/** @param {Quality | undefined} quality */
function renderQuality(quality) {
  element("quality-section").hidden = !quality?.conversations.total;
  if (!quality) return;
  const { conversations: own, tokens } = quality;
  /** @param {number[]} values */
  const sum = (values) =>
    values.reduce((all, one) => all + one, 0).toLocaleString(locale, { maximumFractionDigits: 4 });
  const costs = tokens.flatMap(({ cost }) => cost ?? []);
  const figures = {
    [t("Conversations")]: own.total,
    [t("Without a person")]:
      `${own.without_a_person} (${Math.round((100 * own.without_a_person) / own.total)}%)`,
    [t("Helpful")]: own.helpful,
    [t("Unhelpful")]: own.unhelpful,
    [t("Not rated")]: own.total - own.helpful - own.unhelpful,
    [t("Asked for a person after a reply")]: own.asked_for_a_person_after_a_reply,
    [t("Replies with a citation")]: own.replies_with_a_citation,
    [t("Tokens")]: sum(tokens.map(({ input, output }) => input + output)),
    ...(costs.length > 0 && { [t("Cost")]: sum(costs) }),
  };
  showPairs(
    "quality",
    Object.entries(figures).map(([key, value]) => ({ key, text: String(value) })),
  );
}

/** @param {Reuse | undefined} reuse */
function renderReuse(reuse) {
  const figures = {
    [t("Offered")]: reuse?.offered,
    [t("Used")]: reuse?.used,
    [t("Then asked a person")]: reuse?.asked_after,
    [t("Interruptions avoided")]: reuse?.interruptions_avoided,
  };
  showPairs(
    "reuses",
    Object.entries(figures).map(([key, count]) => ({ key, text: String(count) })),
  );
  element("reuse-section").hidden = !reuse?.offered;
}

/**
 * @param {string} agent
 * @param {Board | undefined} board
 */
function renderBoard(agent, board) {
  const rows = (board?.rows ?? []).map((row) => ({ key: row.code, agent, ...row }));
  setText(
    element("board-title"),
    rows.length ? `${t("Open queries")} (${rows.length}${board?.is_cut ? "+" : ""})` : t("Open queries"),
  );
  setText(element("board-note"), board && !rows.length ? t("None is open.") : "");
  renderList(element("board"), "board-row", rows, (node, row) => {
    const who = names(row.holders);
    const holders = row.is_claimed ? t("Claimed by {who}", { who }) : t("With {who}", { who });
    setText(child(node, ".urgency"), row.urgency === "high" ? t("High") : "", "bad");
    setText(child(node, ".question"), row.question);
    setText(
      child(node, ".holders"),
      row.holders.length ? holders : t("Nobody has it yet"),
      row.holders.length ? "" : "warn",
    );
    setText(child(node, ".when"), ...timeLeft(row));
    child(node, "button").ariaLabel = `${t("Reassign")}: ${row.question}`;
    child(node, "button").onclick = () =>
      openActionDialog({ ...row, isRow: true }, "transfer", board?.recipients ?? [], () => {
        view.boardAt = 0;
        changed();
      });
  });
}

/**
 * @param {Measures | undefined} measures
 * @param {number | null} target
 */
function renderMeasures(measures, target) {
  const [team] = measures?.teams ?? [];
  const parts = measures?.parts ?? [];
  const totals = COLUMNS.map(([key, figure, format]) => ({
    key,
    text: team ? format(Number.isFinite(team[figure]) ? Number(team[figure]) : null) : "–",
  }));
  showPairs("totals", measures ? totals : []);
  element("charts").hidden = parts.length === 0;
  if (parts.length) {
    element("volume").replaceChildren(volumeChart(parts));
    element("times").replaceChildren(timeChart(parts, target));
    element("outcomes").replaceChildren(outcomeChart(parts));
  }
  const body = find(document, "#experts", HTMLTableSectionElement);
  body.replaceChildren();
  for (const expert of measures?.experts ?? []) {
    const row = body.insertRow();
    row.append(
      Object.assign(document.createElement("th"), {
        textContent: state.names.get(expert.name) ?? expert.name,
        scope: "row",
      }),
    );
    for (const [, figure, format] of COLUMNS)
      row.insertCell().textContent = format(expert[figure] === null ? null : Number(expert[figure]));
  }
  element("experts-section").hidden = body.rows.length === 0;
}

/**
 * A cell that a spreadsheet would take for a formula gets an apostrophe, and so stays text.
 * @param {string | number | null} value
 */
function cell(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${value.replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"`;
}

function exportCsv() {
  const figures = COLUMNS.map(([, figure]) => figure);
  /** @type {(of: string, rows?: Figures[]) => (string | number | null)[][]} */
  const lines = (of, rows = []) => rows.map((row) => [of, row.name, ...figures.map((figure) => row[figure])]);
  const rows = [
    ["of", "name", ...figures],
    ...lines("team", view.measures?.teams),
    ...lines("expert", view.measures?.experts),
  ];
  const sheet = rows.map((row) => `${row.map(cell).join(",")}\r\n`).join("");
  download(`${teamMenu.value.split("/")[1]}-last-${periodMenu.value}-days.csv`, sheet, "text/csv");
}
