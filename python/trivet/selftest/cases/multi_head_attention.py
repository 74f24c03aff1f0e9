from ..notation import N, bools, error, floats, ints, op


def attend(t, w, query, key=None, value=None, **options):
    """Three heads of width two. `w` holds the weights, and the biases in its last column."""
    key = query if key is None else key
    value = key if value is None else value
    arguments = {
        "embed_dim_to_check": 6,
        "num_heads": 3,
        "in_proj_weight": w[:18, :6],
        "in_proj_bias": w[:18, 6],
        "bias_k": None,
        "bias_v": None,
        "add_zero_attn": False,
        "dropout_p": 0.0,
        "out_proj_weight": w[18:, :6],
        "out_proj_bias": w[18:, 6],
    }
    return t.F.multi_head_attention_forward(query, key, value, **(arguments | options))


def fused(t, *arguments, **options):
    return attend(t, *arguments, need_weights=False, **options)


def separate(w):
    return {
        "use_separate_proj_weight": True,
        "q_proj_weight": w[:6, :6],
        "k_proj_weight": w[6:12, :4],
        "v_proj_weight": w[12:18, :5],
    }


def extra_keys(w):
    return {"bias_k": w[None, :1, :6], "bias_v": w[None, 1:2, :6], "add_zero_attn": True}


def future(t):
    return t.arange(4)[:, None] < t.arange(4)


def padding(t, lengths=((5,), (3,))):
    return {"key_padding_mask": t.arange(5) >= t.tensor(lengths)}


W, Q, K = floats(24, 7, low=-0.5, high=0.5), floats(4, 2, 6), floats(5, 2, 6)

CASES = [
    op(lambda t, *x: attend(t, *x), W, floats(4, N, 6)),
    op(lambda t, *x: fused(t, *x), W, Q, K, K, order=1),
    op(lambda t, w, q: attend(t, w, q.transpose(0, 1), average_attn_weights=False), W, Q),
    op(lambda t, *x: attend(t, *x, **padding(t, 3)), W, floats(4, 6), floats(5, 6)),
    op(lambda t, *x: attend(t, *x, in_proj_bias=None, out_proj_bias=None), W, Q, K),
    op(lambda t, w, q, k: attend(t, w, q, k[..., :4], k[..., :5], **separate(w)), W, Q, K),
    op(lambda t, *x: attend(t, *x, attn_mask=future(t)), W, Q),
    op(lambda t, *x: fused(t, *x, attn_mask=future(t), is_causal=True), W, Q, order=1),
    op(lambda t, m, *x: attend(t, *x, attn_mask=m, **padding(t)), floats(6, 4, 5), W, Q, K),
    op(lambda t, m, *x: fused(t, *x, attn_mask=m, **padding(t)), bools(4, 5), W, Q, K, order=1),
    op(lambda t, w, *x: attend(t, w, *x, **extra_keys(w), **padding(t)), W, Q, K),
    op(lambda t, s, *x: attend(t, *x, static_k=s, static_v=-s), floats(6, 3, 2), W, Q),
    op(lambda t, *x: attend(t, *x, dropout_p=0.5, training=False), W, Q),
    op(lambda t, *x: attend(t, *x, dropout_p=1.0), W, Q),
    error(lambda t, w, q, k: attend(t, w, q[0], k), W, Q, K),
    error(lambda t, w, q, k: attend(t, w, q[:, :1], k), W, Q, K),
    error(lambda t, *x: attend(t, *x), W, Q, K, Q),
    error(lambda t, *x: attend(t, *x, embed_dim_to_check=3), W, Q),
    error(lambda t, *x: attend(t, *x, num_heads=4), W, Q),
    error(lambda t, *x: attend(t, *x, is_causal=True), W, Q),
    error(lambda t, *x: attend(t, *x, in_proj_weight=None), W, Q),
    error(lambda t, *x: attend(t, *x, use_separate_proj_weight=True), W, Q),
    error(lambda t, *x: attend(t, *x, **padding(t)), W, Q),
    error(lambda t, w, q: attend(t, w, q, bias_k=q[:1, :1]), W, Q),
    error(lambda t, w, q: attend(t, w, q, static_k=q), W, Q),
    error(lambda t, m, *x: attend(t, *x, attn_mask=m), bools(4, 5), W, Q),
    error(lambda t, m, *x: attend(t, *x, attn_mask=m), bools(2, 3, 4, 4), W, Q),
    error(lambda t, m, *x: attend(t, *x, attn_mask=m), ints(4, 4), W, Q),
]
