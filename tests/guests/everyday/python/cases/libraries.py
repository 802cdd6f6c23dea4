from collections.abc import Iterator

import attrs
import jinja2
import jsonschema
import marshmallow
import phonenumbers
import referencing
import yaml
from corpus import raised, same
from google.protobuf import descriptor_pb2, json_format, message_factory, timestamp_pb2


@same
def attrs_library() -> Iterator[object]:
    amount = attrs.field(converter=int, validator=attrs.validators.gt(0))
    order = attrs.make_class("Order", {"amount": amount}, frozen=True, slots=True)
    yield attrs.asdict(order("7")), raised(lambda: order(0))


@same
def jsonschema_library() -> Iterator[object]:
    money = referencing.Resource.from_contents(
        {"$schema": "https://json-schema.org/draft/2020-12/schema", "$anchor": "m", "minimum": 1}
    )
    registry = referencing.Registry().with_resource("urn:money", money)
    schema = {
        "properties": {"amount": {"$ref": "urn:money#m"}, "day": {"format": "date"}},
        "required": ["id"],
    }
    validator = jsonschema.Draft202012Validator(
        schema, registry=registry, format_checker=jsonschema.FormatChecker()
    )
    validator.check_schema(schema)
    errors = validator.iter_errors({"amount": 0, "day": "2023-02-29"})
    # Both sides run the stand-in for rpds-py, so this says what the real one gives.
    assert sorted(error.validator for error in errors) == ["format", "minimum", "required"]
    yield raised(lambda: jsonschema.validate(1, {"type": "string"}))
    yield raised(lambda: jsonschema.Draft7Validator.check_schema({"type": 5}))


@same
def marshmallow_library() -> Iterator[object]:
    fields = marshmallow.fields
    schema = marshmallow.Schema.from_dict(
        {"price": fields.Decimal(places=2), "at": fields.DateTime(), "mail": fields.Email()}
    )()
    yield schema.load({"price": "19.999", "at": "2024-01-01T00:00:00", "mail": "a@bücher.test"})
    yield sorted(schema.validate({"price": "x", "mail": "x"}).items())


@same
def yaml_library() -> Iterator[object]:
    document = yaml.safe_load("a: &x [1, 0.1, no, 2024-02-29]\nb: *x\né: |\n  text\n")
    yield document, yaml.safe_dump(document)


@same
def jinja_library() -> Iterator[object]:
    environment = jinja2.Environment(autoescape=True)
    yield environment.from_string("{{ name }} {{ 2.5 | round }}").render(name="<é>")


@same
def phonenumbers_library() -> Iterator[object]:
    for text, region in (("020 8366 1177", "GB"), ("03-1234-5678", "JP"), ("+1 555", None)):
        number = phonenumbers.parse(text, region)
        yield phonenumbers.is_valid_number(number), phonenumbers.format_number(number, 1)


@same
def protobuf_library() -> Iterator[object]:
    file = descriptor_pb2.FileDescriptorProto(name="order.proto", package="shop", syntax="proto3")
    fields = file.message_type.add(name="Order").field
    kinds = descriptor_pb2.FieldDescriptorProto
    for number, kind in enumerate((kinds.TYPE_INT64, kinds.TYPE_STRING, kinds.TYPE_DOUBLE), 1):
        fields.add(name=f"f{number}", number=number, type=kind)
    order = message_factory.GetMessages([file])["shop.Order"]
    data = order(f1=-1700000000000123457, f2="é", f3=0.1).SerializeToString()
    yield data, json_format.MessageToDict(order.FromString(data))
    yield timestamp_pb2.Timestamp(seconds=2**33, nanos=5).ToJsonString()
