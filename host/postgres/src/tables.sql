create schema if not exists {schema};

-- Who may write for each partition. A new owner raises the fence.
create table {schema}.partitions (
  id bigint generated always as identity primary key,
  consumer_group text not null,
  topic text not null,
  topic_id text not null,
  partition integer not null,
  fence bigint not null,
  applied_below bigint not null default 0,
  unique (consumer_group, topic, topic_id, partition),
  -- As part of a key, the fence cannot change while a write holds its lock.
  unique (id, fence)
);

-- How recent records have ended. A partition's rows are replaced by one every few seconds.
create table {schema}.receipts (
  partition_id bigint not null,
  fence bigint not null,
  number bigint not null,
  data bytea not null,
  primary key (partition_id, fence, number)
);
alter table {schema}.receipts alter data set storage external;

-- The dead letters that were redriven and acked.
create table {schema}.redriven (
  consumer_group text,
  topic text,
  topic_id text,
  partition integer,
  place bigint,
  seal bigint,
  primary key (consumer_group, topic, topic_id, partition, place, seal)
);

create function {schema}.version() returns integer language sql as 'select {version}';

create function {schema}.raise_fence(text, text, text, integer) returns table (raised bigint, below bigint, stored bytea)
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
  own {schema}.partitions;
begin
  -- By the clock, so that no fence comes up again in a database that was restored.
  insert into {schema}.partitions as old (consumer_group, topic, topic_id, partition, fence)
  values ($1, $2, $3, $4, extract(epoch from clock_timestamp()) * 1000000)
  on conflict (consumer_group, topic, topic_id, partition)
  do update set fence = greatest(old.fence + 1, excluded.fence)
  returning * into own;
  return query select own.fence, own.applied_below, r.data
  from (select) one left join {schema}.receipts r on r.partition_id = own.id
  order by r.fence, r.number;
end $$;

create function {schema}.add_receipts(text, text, text, integer, bigint, bigint, bytea, bigint, bigint) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
  own bigint;
begin
  select id into own from {schema}.partitions
  where consumer_group = $1 and topic = $2 and topic_id = $3 and partition = $4 and fence = $5
  for key share;
  if not found then
    raise exception 'the partition has a new owner' using errcode = 'PS001';
  end if;
  insert into {schema}.receipts values (own, $5, $6, $7) on conflict do nothing;
  if not found then
    raise exception 'this write has been applied already' using errcode = 'PS002';
  end if;
  if $8 is not null then
    delete from {schema}.receipts where partition_id = own and (fence, number) < ($5, $8);
    update {schema}.partitions set applied_below = $9 where id = own and applied_below <> $9;
  end if;
end $$;

create function {schema}.note_letter(text, text, text, integer, bigint, bigint, text) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
  if $7 = 'new' then
    delete from {schema}.redriven where (consumer_group, topic, topic_id, partition, place, seal) = ($1, $2, $3, $4, $5, $6);
  elsif exists (select from {schema}.redriven where (consumer_group, topic, topic_id, partition, place, seal) = ($1, $2, $3, $4, $5, $6)) then
    raise exception 'this dead letter has been applied already' using errcode = 'PS003';
  elsif $7 = 'acked' then
    insert into {schema}.redriven values ($1, $2, $3, $4, $5, $6) on conflict do nothing;
    if not found then
      raise exception 'this dead letter has just been applied' using errcode = 'PS003';
    end if;
  end if;
end $$;

revoke execute on function {functions} from public;
