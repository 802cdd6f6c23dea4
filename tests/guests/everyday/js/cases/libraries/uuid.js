import * as uuid from "uuid";

export const same = {
  uuid: () => [
    uuid.v5("é", uuid.v5.URL),
    uuid.v3("é", uuid.v3.DNS),
    uuid.version(uuid.v4()),
    uuid.version(uuid.v7()),
  ],
};
