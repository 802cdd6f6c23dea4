create table customers (
    id bigint primary key,
    name text not null,
    email text,
    credit_limit numeric(20, 2) not null,
    updated_at timestamp not null
);
