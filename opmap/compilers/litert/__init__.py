"""LiteRT and TFLite Micro, which run TFLite models and hand parts of them to delegates."""

from opmap.compilers.compiler import Compiler

COMPILER = Compiler(title="LiteRT", format="tflite")
