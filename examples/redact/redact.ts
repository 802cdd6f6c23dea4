const SECRET_FIELDS = new Set(["password", "token", "ssn", "card_number"]);
// The lengths are bounded so that a long string with no match takes linear time.
const EMAIL = /[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+/g;

/** A copy of a JSON value without its secret fields' values and its email addresses. */
export function redact(value: unknown): unknown {
  if (typeof value === "string") return value.replace(EMAIL, "[email]");
  if (Array.isArray(value)) return value.map(redact);
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, field]) => [
      name,
      SECRET_FIELDS.has(name.toLowerCase()) ? "[redacted]" : redact(field),
    ]),
  );
}
