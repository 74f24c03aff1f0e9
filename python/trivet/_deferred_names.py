"""The names of `trivet` and `Tensor` whose modules are imported at their first use."""

# ruff: noqa: SIM905

LINALG_METHODS = """cholesky cholesky_inverse cholesky_solve det geqrf inverse logdet lu lu_solve
matrix_exp matrix_power orgqr ormqr pinverse qr slogdet svd triangular_solve""".split()
LINALG = [*LINALG_METHODS, "chain_matmul", "lu_unpack", "pca_lowrank", "svd_lowrank"]

KERNEL_SPELLINGS = """*_copy _softmax_backward_data adaptive_max_pool1d
affine_grid_generator alpha_dropout alpha_dropout_ as_strided_ batch_norm
binary_cross_entropy_with_logits conv_tbc cosine_embedding_loss ctc_loss dropout_ embedding
embedding_renorm_ feature_alpha_dropout feature_alpha_dropout_ feature_dropout
feature_dropout_ frobenius_norm grid_sampler grid_sampler_2d grid_sampler_3d
hinge_embedding_loss instance_norm kl_div margin_ranking_loss max_pool1d_with_indices
native_batch_norm native_channel_shuffle native_dropout native_group_norm native_layer_norm
norm_except_dim nuclear_norm poisson_nll_loss triplet_margin_loss""".split()

OUT_OF_SCOPE = """chalf complex32 float4_e2m1fn_x2 float8_e4m3fn float8_e4m3fnuz float8_e5m2
float8_e5m2fnuz float8_e8m0fnu jagged qint32 qint8 quint2x4 quint4x2 quint8 sparse_bsc sparse_bsr
sparse_coo sparse_csc sparse_csr""".split()
