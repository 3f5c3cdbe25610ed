"""How a command's --help looks."""

from typing import Any

from typer.core import TyperArgument, TyperCommand


class Command(TyperCommand):
    """Names each argument by its metavar alone, without its Python type, and keeps the example on one line."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *[str(each.metavar) for each in self.params if isinstance(each, TyperArgument)]]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments = [(each.metavar, each.help or "") for each in self.params if isinstance(each, TyperArgument)]
        options = [each.get_help_record(ctx) for each in self.get_params(ctx) if not isinstance(each, TyperArgument)]
        for title, rows in (("Arguments", arguments), ("Options", options)):
            with formatter.section(title):
                formatter.write_dl(list(filter(None, rows)))

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        formatter.write(f"\n{self.epilog}\n" if self.epilog else "")
