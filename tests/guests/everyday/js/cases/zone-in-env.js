// Runs with TZ=Asia/Tokyo and LANG=de_DE.UTF-8.

const date = new Date(1700000000000);
const reason = "remove TZ from env";

export const same = {
  "UTC and named offsets": () => [
    date.toISOString(),
    date.getUTCHours(),
    new Date("2024-01-05"),
    new Date("5 Jan 2024 10:00 +0200"),
  ],
  "Intl takes its defaults from env": () => [date.toLocaleString(), (1234.5).toLocaleString()],
};

export const refused = {
  getHours: { run: () => date.getHours(), reason },
  "a date as text": { run: () => String(date), reason },
  "a local time from fields": { run: () => new Date(2024, 0, 5), reason },
  "a local time from text": { run: () => new Date("2024-01-05T10:00"), reason },
};
