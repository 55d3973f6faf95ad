// What each paint does to the selected wells of a plate. Nothing here touches the page.
// A place is [row, column], from 0. A well is as the server's `Well`.
"use strict";

// A message for the user about what was typed.
class Unpaintable extends Error {}

const placeName = ([row, column]) => String.fromCharCode(65 + row) + (column + 1);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const rounded = (value, digits) => Number(value.toPrecision(digits));

function typedNumber(text, what) {
  const digits = text.trim();
  if (/^[1-9]\d{0,2},\d{3}$/.test(digits)) {
    const readings = `${digits.replace(",", "")} or ${digits.replace(",", ".")}`;
    throw new Unpaintable(`The comma in ${digits} could be a decimal mark. Write ${readings}.`);
  }
  const value = /^(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i.test(digits) ? Number(digits.replace(",", ".")) : NaN;
  if (!Number.isFinite(value)) {
    throw new Unpaintable(`The ${what} '${digits}' is not a number of zero or more. Write it as in 2.5 or 2,5, without a unit.`);
  }
  return value;
}

// 10, 1:10, 1/10 and 10x are all tenfold.
function typedFactor(text, what) {
  if (!text.trim()) return 1;
  const factor = typedNumber(text.trim().replace(/^1\s*[:/]|[x×]$/i, ""), what);
  if (/^\s*1\s*:\s*1\s*$/.test(text)) throw new Unpaintable("1:1 may mean 1 or 2. Write the factor.");
  if (factor < 1) throw new Unpaintable(`The ${what} is below 1. Write 2 for a twofold dilution.`);
  return factor;
}

// A column from a spreadsheet has one on each line, and a row has tabs between them.
function typedList(text, between = /\t/) {
  const lines = text.trim().split(/\r?\n/).map((line) => line.trim());
  if (lines.length > 1 && lines.some((line) => line.includes("\t"))) throw new Unpaintable("Paste one column only.");
  const items = lines.flatMap((line) => line.split(between)).map((item) => item.trim());
  if (items.length > 1 && items.includes("")) throw new Unpaintable("The list has a gap, which would shift the rest. Fill it, or remove it.");
  return items.filter(Boolean);
}

// Return the places in groups of replicates, in the order in which they are to be filled.
function replicateGroups(places, tools) {
  const size = Number(tools.replicates.trim());
  if (!Number.isInteger(size) || size < 1) throw new Unpaintable("Give the wells for each as a whole number, such as 2.");
  const by = (axis) => (a, b) => a[axis] - b[axis] || a[1 - axis] - b[1 - axis];
  const axis = tools["replicates-lie"] === "across" ? 0 : 1;
  const groups = [];
  for (const place of [...places].sort(by(axis))) {
    const last = groups.at(-1);
    if (last?.length < size && last[0][axis] === place[axis]) last.push(place);
    else groups.push([place]);
  }
  const order = by(tools.order === "across" ? 0 : 1);
  return groups.sort((a, b) => order(a[0], b[0]));
}

function oneForEach(items, count, what, noun) {
  if (items.length === 1) return Array(count).fill(items[0]);
  if (items.length === count) return items;
  throw new Unpaintable(`The list has ${counted(items.length, what)}, but the selected wells are for ${counted(count, noun)}.`);
}

const typedLevels = (text) => typedList(text, /[\t;]/).map((level) => typedNumber(level, "concentration"));

// One name for several samples is numbered, from above the highest number that it has elsewhere.
function sampleNames(text, count, usual, taken) {
  const names = typedList(text);
  if (names.length > 1 || (names.length && count === 1)) return oneForEach(names, count, "name", usual === "QC" ? "QC" : "sample");
  const stem = `${names[0] ?? usual} `;
  const numbers = taken.filter((name) => name.startsWith(stem)).map((name) => Number(name.slice(stem.length)));
  const last = Math.max(0, ...numbers.filter(Number.isInteger));
  return Array.from({ length: count }, (_, place) => stem + (last + place + 1));
}

function standards(count, tools) {
  const given = typedLevels(tools.levels);
  const factor = typedFactor(tools.factor, "dilution factor");
  if (!given.length) throw new Unpaintable("Give the concentration.");
  if (given.length > 1 && factor > 1) throw new Unpaintable("Give a list of concentrations or a dilution factor, but not both.");
  const levels = oneForEach(given, count, "concentration", "level").map((level, step) => rounded(level / factor ** step, 12));
  if (tools.rising && factor > 1) levels.reverse();
  return levels.map((concentration) => ({ name: `Std ${rounded(concentration, 4)}`, concentration, unit: tools.unit.trim() }));
}

function controls(count, tools, taken) {
  const given = typedLevels(tools["qc-levels"]);
  if (!given.length || given.includes(0)) throw new Unpaintable("Give the QC's concentration, above zero. Paint a control without one as a sample.");
  const levels = oneForEach(given, count, "concentration", "QC");
  const names = sampleNames(tools["qc-names"], count, "QC", taken);
  return names.map((name, place) => ({ name, concentration: levels[place], unit: tools.unit.trim() }));
}

function samples(count, tools, taken) {
  const dilution = typedFactor(tools.dilution, "dilution");
  return sampleNames(tools.names, count, "Sample", taken).map((name) => (dilution === 1 ? { name } : { name, dilution }));
}

const SERIES = { standard: [standards, "level"], qc: [controls, "QC"], unknown: [samples, "sample"] };

// Return the new `wells` by their names, and a `summary` of them. `taken` are the names of other wells.
function painted(kind, places, tools, map, taken) {
  const each = (well) => Object.fromEntries(places.map(placeName).map((name) => [name, well(name)]));
  const size = counted(places.length, "well");
  if (kind === "blank") return { wells: each(() => ({ kind, name: "Blank" })), summary: `${size}, as blanks.` };
  if (kind === "empty") return { wells: each(() => ({ kind })), summary: `${size}, left out of the results.` };
  if (kind === "excluded") {
    const excluded = tools.reason.trim() || "yes";
    const wells = each((name) => (map[name]?.kind === "empty" ? map[name] : { kind: "unknown", ...map[name], excluded }));
    return { wells, summary: `${size}, left out, with the reason in the report.` };
  }
  const groups = replicateGroups(places, tools);
  const [series, noun] = SERIES[kind];
  const made = series(groups.length, tools, taken);
  const wells = Object.fromEntries(groups.flatMap((group, at) => group.map((place) => [placeName(place), { kind, ...made[at] }])));
  const names = [...new Set(made.map(({ name }) => name))];
  const uneven = new Set(groups.map((group) => group.length)).size > 1 && names.length > 1;
  const shown = names.length > 4 ? [...names.slice(0, 2), "…", names.at(-1)] : names;
  const again = kind === "standard" ? undefined : names.find((name) => taken.includes(name));
  const remarks = [uneven && "Some have fewer wells than others.", again && `Other wells are called ${again} too; wells of one name are averaged.`];
  return { wells, summary: [`${counted(names.length, noun)} in ${size}: ${shown.join(", ")}.`, ...remarks.filter(Boolean)].join(" ") };
}
