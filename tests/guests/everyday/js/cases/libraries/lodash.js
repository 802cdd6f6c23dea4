import _ from "lodash";

export const same = {
  lodash: () => [
    _.groupBy([6.1, 4.2, 6.3], Math.floor),
    _.orderBy([{ a: 2 }, { a: 1 }], "a"),
    _.merge({ a: [{ b: 1 }] }, _.cloneDeep({ a: [{ c: new Date(0) }] })),
    [
      _.camelCase("Crème brûlée"),
      _.round(1.005, 2),
      _.template("<%= a %>")({ a: 1 }),
      _.random(5, 5),
      _.isPlainObject(new URL("http://a")),
    ],
  ],
};
