set -e
# One core. These spare an MPI build of SU2 its search for a network.
export OMP_NUM_THREADS=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self OMPI_MCA_osc=^ucx
python3 mesh.py "$1" > mesh.su2
SU2_CFD flow.cfg
