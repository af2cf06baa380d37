set -e
# One core. These spare an MPI build of SU2 its search for a network.
export OMP_NUM_THREADS=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self OMPI_MCA_osc=^ucx

# su2 PROGRAM SETTING...
su2() {
    program=$1
    shift
    { cat common.cfg; printf '%s\n' "$@"; } > step.cfg
    "$program" step.cfg
}

python3 "$1" 0.12 > baseline.su2
su2 SU2_DEF "MESH_FILENAME= baseline.su2" "MESH_OUT_FILENAME= mesh.su2"
su2 SU2_CFD "MESH_FILENAME= mesh.su2" "HISTORY_OUTPUT= ( ITER, RMS_RES, AERO_COEFF )"
for force in LIFT DRAG; do
    set -- "MESH_FILENAME= mesh.su2" "OBJECTIVE_FUNCTION= $force"
    su2 SU2_CFD_AD "$@" "CONV_FILENAME= adjoint_$force" "HISTORY_OUTPUT= ( ITER, RMS_RES, SENSITIVITY )"
    su2 SU2_DOT_AD "$@" "GRAD_OBJFUNC_FILENAME= gradient_$force.dat"
done
