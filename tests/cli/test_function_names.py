"""How --func names and finds C++ functions."""

import json

import pytest
from support import command, spanbpf

SOURCE = """
#define KEPT __attribute__((noipa, used))
template <typename T> KEPT T apply_operator(T value) { return value + 1; }
template <typename T> KEPT T operator_at(T value) { return value + 2; }
template <typename T> KEPT T operators(T value) { return value + 3; }
template <typename T> struct operator_table {
    KEPT int find(T key) { return key + 4; }
    KEPT bool operator>(int other) const { return other > 5; }
    template <typename U> KEPT int operator<<(U other) { return other + 6; }
};
namespace cooperator { template <typename T> KEPT T share(T value) { return value + 7; } }
struct First { virtual int first(int) { return 8; } };
struct Second { virtual int second(int (*)(int)) const { return 9; } };
struct Both : First, Second { KEPT int second(int (*)(int)) const override { return 10; } };
int main(int count, char **)
{
    operator_table<long> table;
    return apply_operator(count) + operator_at(count) + operators(count) + table.find(count) +
           (table > count) + (table << count) + cooperator::share(count) + Both().second(nullptr);
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("names") / "program"
    command("g++", "-O0", "-xc++", "-", "-o", path, input=SOURCE)
    return path


def found(program, glob):
    listing = spanbpf("list", "--func", glob, "-f", "json", program).stdout
    return [json.loads(line)["name"] for line in listing.splitlines()]


@pytest.mark.parametrize(
    "glob, name",
    [
        ("apply_operator", "apply_operator<int>"),
        ("apply_operator<int>", "apply_operator<int>"),
        ("apply_operator<int>(int)", "apply_operator<int>"),
        ("operator_at", "operator_at<int>"),
        ("operators", "operators<int>"),
        ("share", "cooperator::share<int>"),
        ("cooperator::share", "cooperator::share<int>"),
        ("operator_table::find", "operator_table<long>::find"),
        ("find", "operator_table<long>::find"),
        ("operator_table::operator>", "operator_table<long>::operator>"),
        ("operator<<", "operator_table<long>::operator<< <int>"),
    ],
)
def test_the_word_operator_is_a_keyword_only_when_it_stands_alone(program, glob, name):
    assert found(program, glob) == [name]


def test_a_thunk_is_named_without_parameters_like_any_function(program):
    assert found(program, "*thunk*") == ["non-virtual thunk to Both::second"]
