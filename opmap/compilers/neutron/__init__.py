"""NXP's converter for its Neutron NPU."""

from opmap.compilers.compiler import Compiler

COMPILER = Compiler(title="Neutron", format="tflite")
