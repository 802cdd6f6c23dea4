import { z } from "zod";

const Order = z.object({
  id: z.uuid(),
  email: z.email(),
  site: z.url(),
  amount: z.number().positive().multipleOf(0.01),
  at: z.coerce.date(),
  mood: z.emoji(),
  name: z
    .string()
    .normalize()
    .regex(/^\p{L}+$/u),
});

export const same = {
  zod: () =>
    [
      {
        id: "00000000-0000-0000-0000-000000000000",
        email: "a@b.example",
        site: "https://b.example",
        amount: 19.99,
        at: "2024-01-05",
        mood: "😀",
        name: "Zoe\u0308",
      },
      { id: "1", email: "a", site: "b", amount: -0.001, at: "never", mood: "a", name: "1" },
    ].map((order) => {
      const { data, error } = Order.safeParse(order);
      return data ?? error.issues;
    }),
};
