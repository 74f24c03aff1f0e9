import pytest
from oracle import N, check, error, floats, ints, op

A, SQUARE, FORMS = floats(3, 4), floats(3, 3), floats(5, 3, 4)

CASES = [
    op(lambda t, *x: t.einsum("ij,jk->ik", *x), floats(N, 4), floats(4, 5)),
    op(lambda t, *x: t.einsum("ij, jk -> ki", x), floats(3, N), floats(N, 5)),
    op(lambda t, *x: t.einsum("bj,jA", *x), A, floats(4, 5)),
    op(lambda t, *x: t.einsum("bhid,bhjd->bhij", *x), floats(N, 2, 4, 5), floats(N, 2, 6, 5)),
    op(lambda t, *x: t.einsum("bhij,bjhd->bihd", *x), floats(2, 3, 4, 5), floats(2, 5, 3, 6)),
    op(lambda t, *x: t.einsum("bchw,cd->bdhw", *x), floats(2, 3, 4, 5), floats(3, 6)),
    op(lambda t, *x: t.einsum("abc,cde->dbea", *x), floats(2, 4, 3), floats(3, 5, 6)),
    op(lambda t, *x: t.einsum("nc,nkc->nk", *x), floats(N, 4), floats(N, 5, 4)),
    op(lambda t, *x: t.einsum("abc,cd->ad", *x), floats(2, N, 3), floats(3, 5)),
    op(lambda t, *x: t.einsum("ij,jk", *x), floats(3, 1), floats(4, 5)),
    op(lambda t, *x: t.einsum("bij,bjk->bik", *x), floats(1, 3, 4), floats(2, 4, 5)),
    op(lambda t, *x: t.einsum("...ij,...jk", *x), floats(2, 1, 3, 4), floats(N, 4, 5)),
    op(lambda t, *x: t.einsum("i...,i->...", *x), floats(4, 2, N), floats(4)),
    op(lambda t, *x: t.einsum("i,j->ji", *x), floats(N), ints(4)),
    op(lambda t, *x: t.einsum("i,i", *x), floats(N), floats(N)),
    op(lambda t, *x: t.einsum(",ij->j", *x), floats(), A),
    op(lambda t, *x: t.einsum("bi,oij,bj->bo", *x), floats(N, 3), FORMS, floats(N, 4)),
    op(lambda t, *x: t.einsum("ij,jk,kl", *x), ints(3, 4), ints(4, 5), ints(5, 2)),
    op(lambda t, a: t.einsum("nchw->nhwc", a), floats(2, 3, 4, 5)),
    op(lambda t, a: t.einsum("ii", a), floats(N, N)),
    op(lambda t, a: t.einsum("iji->ji", a), floats(3, 4, 3)),
    op(lambda t, a: t.einsum("iii->i", a), floats(3, 3, 3)),
    op(lambda t, a: t.einsum("...j->j", a), floats(N, 2, 4)),
    op(lambda t, a, b: t.tensordot(a, b), floats(N, 4, 5), floats(4, 5, 2)),
    op(lambda t, a, b: t.tensordot(a, b, 0), floats(3), floats(4, 2)),
    op(lambda t, a, b: t.tensordot(a, b, ([1, 0], [0, -1])), floats(3, 4, 5), floats(4, 2, 3)),
    op(lambda t, a, b: t.tensordot(a, b, 1), floats(3, 1), floats(4, 5)),
    op(lambda t, a, b: t.inner(a, b), floats(2, 3, N), floats(4, N)),
    op(lambda t, a, b: t.inner(a, b), floats(), floats(4)),
    op(lambda t, a, b: t.kron(a, b), floats(N, 2), floats(4, 5)),
    op(lambda t, a, b: t.kron(a, b), floats(3), ints(2, 4, 5)),
    op(lambda t, *x: t.F.bilinear(*x), floats(2, N, 3), floats(2, N, 4), FORMS, floats(5)),
    op(lambda t, *x: t.F.bilinear(*x), floats(3), floats(4), floats(1, 3, 4)),
    error(lambda t, a: t.einsum("ij,jk", a), A),
    error(lambda t, a: t.einsum("i", a), A),
    error(lambda t, a: t.einsum("ijk...", a), A),
    error(lambda t, a: t.einsum("i1", a), A),
    error(lambda t, a: t.einsum("...i...", a), A),
    error(lambda t, a: t.einsum("..i", a), A),
    error(lambda t, a: t.einsum("ii", a), floats(3, 1)),
    error(lambda t, a: t.einsum("ij->k", a), A),
    error(lambda t, a: t.einsum("ij->ii", a), A),
    error(lambda t, a: t.einsum("ij,jk", a, a), A),
    error(lambda t, a, b: t.einsum("ij,jk", a, b), A, ints(4, 6)),
    error(lambda t, a: t.tensordot(a, a, 3), SQUARE),
    error(lambda t, a: t.tensordot(a, a, 1), A),
    error(lambda t, a: t.tensordot(a, a, ([0, 1], [0])), SQUARE),
    error(lambda t, a: t.tensordot(a, a, ([2], [0])), SQUARE),
    error(lambda t, a, b: t.inner(a, b), floats(3, 1), floats(4)),
    error(lambda t, *x: t.F.bilinear(*x), floats(2, 3), floats(1, 4), FORMS),
]


@pytest.mark.parametrize("case", CASES)
def test_einsum(case):
    check(case)
