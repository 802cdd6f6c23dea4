create type mood as enum ('calm', 'in a "hurry"');
create table kinds (
  id text primary key, whole bigint, exact numeric, fraction float8, words text, bytes bytea, flag boolean,
  day date, clock time, moment timestamp, instant timestamptz, uid uuid, doc jsonb, list json, mood mood,
  numbers bigint[], moods mood[], blobs bytea[], nothing text
);
create table ticks (id text, seen bigint);

-- What each language's guest has to write, and to read as its own types.
insert into kinds values (
  'expected', 9223372036854775807, 12345678901234567890123456789012345678901234567890.5, 0.1,
  e'it''s "é😀"\\\n$1; --', '\x00ff', true,
  '2024-02-29', '23:59:59.000001', '2024-02-29 12:00:00.123456', '2024-02-29 12:00:00.123456+00',
  '123e4567-e89b-12d3-a456-426614174000', '{"id": 1700000000000123457}', '[]', 'calm',
  '{{1,NULL},{3,-4}}', '{calm,"in a \"hurry\""}', '{"\\x00ff"}', null
);
