const units = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
] as const;

/** A length of time in its two largest units, such as "2h 5m". */
export function duration(milliseconds: number): string {
  let seconds = Math.max(0, Math.round(milliseconds / 1000));
  const parts: string[] = [];
  for (const [unit, size] of units) {
    const count = Math.floor(seconds / size);
    seconds -= count * size;
    if (count || parts.length) parts.push(`${count}${unit}`);
  }
  const shown = parts.slice(0, 2).filter((part) => !part.startsWith("0"));
  return shown.join(" ") || "0s";
}

// Made once: making one costs far more than using it, and a conversation has hundreds of times.
const dayParts = { weekday: "short", day: "numeric", month: "short" } as const;
const dayFormat = new Intl.DateTimeFormat(undefined, dayParts);
const dayAndYearFormat = new Intl.DateTimeFormat(undefined, { ...dayParts, year: "numeric" });
const clockFormat = new Intl.DateTimeFormat(undefined, { hour: "numeric", minute: "2-digit" });

export function clock(time: string | number): string {
  return clockFormat.format(new Date(time));
}

export function day(time: string | number): string {
  const date = new Date(time);
  const today = new Date();
  const midnight = (of: Date) => new Date(of).setHours(0, 0, 0, 0);
  const offset = Math.round((midnight(date) - midnight(today)) / 86_400_000);
  const format = date.getFullYear() === today.getFullYear() ? dayFormat : dayAndYearFormat;
  return ["Yesterday", "Today", "Tomorrow"][offset + 1] ?? format.format(date);
}

export function moment(time: string | number): string {
  return `${day(time)}, ${clock(time)}`;
}

export function money(dollars: number): string {
  return dollars > 0 && dollars < 0.005 ? "<$0.01" : `$${dollars.toFixed(2)}`;
}

export function compact(count: number): string {
  return count.toLocaleString(undefined, { notation: "compact" });
}

export function bytes(size: number): string {
  if (size < 1024) return `${size} B`;
  return size < 1 << 20 ? `${Math.round(size / 1024)} KiB` : `${(size / (1 << 20)).toFixed(1)} MiB`;
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function sum(values: (number | null | undefined)[]): number {
  return values.reduce<number>((total, value) => total + (value ?? 0), 0);
}

/** A file's name for people: without the tag that keeps attachments apart. */
export function baseName(path: string): string {
  const name = path.slice(path.lastIndexOf("/") + 1);
  return path.startsWith("messages/attachments/") ? name.replace(/_[0-9a-f]{10}(?=\.[^.]*$|$)/, "") : name;
}
