"""The syntax tree: one frozen node for each rule of the grammar."""

from pydantic import BaseModel, ConfigDict, Field, InstanceOf

from popdsl.language.diagnostics import Span


class Syntax(BaseModel):
    # Validators are built on first use, which keeps `popdsl check` quick to start.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    span: InstanceOf[Span]


class Expression(Syntax):
    pass


class Number(Expression):
    value: float


class Name(Expression):
    text: str = Field(min_length=1)


class Index(Expression):
    name: Name
    index: Expression


class Call(Expression):
    name: Name
    arguments: tuple[Expression, ...]


class Group(Expression):
    inner: Expression


class Unary(Expression):
    operator: str
    operand: Expression


class Chain(Expression):
    """Operands of one precedence, with an operator between each two."""

    operands: tuple[Expression, ...] = Field(min_length=2)
    operators: tuple[str, ...]


class Conditional(Expression):
    condition: Expression
    then: Expression
    otherwise: Expression


class Times(Expression):
    distribution: Expression
    factor: Expression


class Within(Expression):
    distribution: Expression
    low: Expression
    high: Expression


class Arm(Syntax):
    weight: Expression | None  # None for `else:`
    distribution: Expression


class Mix(Expression):
    arms: tuple[Arm, ...]


class Statement(Syntax):
    pass


class Text(Statement):
    """`title`, `cite`, `data` or `import`."""

    keyword: str
    text: str


class Component(Statement):
    name: Name
    body: tuple[Statement, ...]


class Channel(Statement):
    name: Name
    body: tuple[Statement, ...]


class Setting(Syntax):
    """`~ prior` or `= value`."""

    is_prior: bool
    expression: Expression


class Param(Statement):
    names: tuple[Name, ...]
    size: Expression | None  # of a vector
    setting: Setting | None
    is_rate: bool = False


class Let(Statement):
    name: Name
    expression: Expression


class Fn(Statement):
    name: Name
    arguments: tuple[Name, ...]
    expression: Expression


class Override(Syntax):
    names: tuple[Name, ...]
    size: Expression | None
    setting: Setting


class Set(Statement):
    override: Override


class Use(Statement):
    name: Name
    alias: Name | None
    overrides: tuple[Override, ...]


class Clause(Statement):
    """`require`, `guard`, `evolution` or `cosmology`."""

    keyword: str
    expression: Expression


class Density(Statement):
    targets: tuple[Name | Index, ...]
    distribution: Expression


class JointArm(Syntax):
    weight: Expression | None
    body: tuple[Statement, ...]


class JointMix(Statement):
    arms: tuple[JointArm, ...]


class Loop(Statement):
    name: Name
    values: tuple[Expression, ...]
    body: tuple[Statement, ...]
