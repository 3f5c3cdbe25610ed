"""How a command's --help looks."""

from typing import Any

from typer.core import TyperArgument, TyperCommand


class Command(TyperCommand):
    """Names each argument by its metavar alone, without its Python type, and keeps the example on one line."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except Exception as error:  # typer has its own copy of click's NoSuchOption, and exports neither
            if type(error).__name__ == "NoSuchOption" and any("COMPILER" in str(each.metavar) for each in self.params):
                vars(error)["message"] += ". A compiler's own options go after `--`."
            raise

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
